#!/usr/bin/env python3
"""Writes models.tsv from the table of models in the npm package @earendil-works/pi-ai. It needs npm.

To update the catalogue, set VERSION and INTEGRITY (`npm view PACKAGE@VERSION dist.integrity`), run this, and read the
diff. The table's layout is no public API, so a missing key stops the script.
"""

import base64
import hashlib
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
VERSION = "1.11.0"
INTEGRITY = "sha512-6quCF6jSNXafeD/zgE7rZR8dahTE31w+UQ4WRCzCxqi3Yuzv3dZrtDbmuwV/QfgCWxUJktvwAGWCRYfvbClyjQ=="

# Each of the package's files, with the name of steerline's provider.
PROVIDERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "google": "gemini",
    "deepseek": "deepseek",
    "mistral": "mistral",
}
LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]
# The table leaves these out unless a model takes them. Any other level is valid unless the table says null.
RARE_LEVELS = {"xhigh", "max"}
# OpenAI's windows of these sizes include the output, so the prompt gets less.
SHARED_WINDOWS = {400_000, 1_050_000}

Entry = dict[str, Any]


def efforts(model: Entry) -> list[str]:
    if not model["reasoning"]:
        return []
    mapped = model.get("thinkingLevelMap", {})
    levels = [level for level in LEVELS if mapped.get(level, level not in RARE_LEVELS)]
    if thinking(model) == "adaptive":
        # Anthropic's SDK lists no such level.
        levels = [level for level in levels if level != "minimal"]
    return ["none" if level == "off" else level for level in levels]


def thinking(model: Entry) -> str:
    if not model["reasoning"]:
        return "-"
    if model["provider"] != "anthropic":
        return "effort"
    return "adaptive" if model["compat"].get("forceAdaptiveThinking") else "budget"


def rates(cost: Entry) -> str:
    # The table gives 0 where a provider has no separate price for the cache.
    cache = [cost["cacheRead"] or cost["input"], cost["cacheWrite"] or cost["input"]]
    return ",".join(f"{dollars:g}" for dollars in [cost["input"], cost["output"], *cache])


def row(provider: str, model: Entry) -> dict[str, object]:
    window, cost, limits = model["contextWindow"], model["cost"], model.get("inputLimits", {})
    if provider == "openai" and window in SHARED_WINDOWS:
        window -= model["maxTokens"]
    images = limits.get("images", {})
    resize = images.get("resize", {})
    tiers = cost.get("tiers", [])
    if len(tiers) > 1:
        sys.exit(f"{model['id']} has {len(tiers)} price tiers, and models.tsv has room for one.")
    # The models that take OpenAI's grammar tools are those that were trained on apply_patch.
    patches = model.get("compat", {}).get("supportsOpenAIGrammarTools")
    return {
        "provider": provider,
        "model": model["id"],
        "window": window,
        "max_output": model["maxTokens"],
        "thinking": thinking(model),
        "efforts": ",".join(efforts(model)) or "-",
        "edit_tool": "apply_patch" if patches else "edit",
        "image_side": resize.get("maxWidth", "-"),
        "image_bytes": resize.get("maxBytes", "-"),
        "max_images": images.get("maxPerRequest", "-"),
        "request_bytes": limits.get("maxRequestBytes", "-"),
        "price": rates(cost) if cost["input"] else "-",
        "long_above": tiers[0]["inputTokensAbove"] if tiers else "-",
        "long_price": rates(tiers[0]) if tiers else "-",
    }


def fetch(folder: str) -> Path:
    subprocess.run(["npm", "pack", "--silent", f"{PACKAGE}@{VERSION}"], cwd=folder, check=True, capture_output=True)
    (archive,) = Path(folder).glob("*.tgz")
    digest = "sha512-" + base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode()
    if digest != INTEGRITY:
        sys.exit(f"{archive.name} has the digest {digest}, not the pinned one.")
    return archive


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fetch(folder)) as package:
        for file, provider in PROVIDERS.items():
            data = package.extractfile(f"package/dist/providers/data/{file}.json")
            if data is None:
                sys.exit(f"{file}.json is not a file.")
            models = [model for by_api in json.load(data).values() for model in by_api.values()]
            rows += [row(provider, model) for model in models if model["type"] == "chat"]
    lines = [
        f"# Written by generate.py from {PACKAGE} {VERSION}, by Mario Zechner, under the MIT licence in LICENSE.",
        "# A price is US dollars a million tokens of input, output, cache reads and cache writes.",
        "# " + "\t".join(rows[0]),
        *("\t".join(map(str, each.values())) for each in rows),
    ]
    Path(__file__).with_name("models.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
