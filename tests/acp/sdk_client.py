"""Drives the agent in its arguments through the protocol's Python SDK, which checks each message against the schema.

tests/it/editors/judges.rs runs this, and scripts the model's side.
"""

import asyncio
import logging
import os
import sys
from typing import Any

import acp
from acp.schema import (
    AllowedOutcome,
    EmbeddedResourceContentBlock,
    ImageContentBlock,
    PermissionOption,
    RequestPermissionResponse,
    TextContentBlock,
    TextResourceContents,
)

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
DEADLINE_SECS = 120


class Editor(logging.Handler):
    """Allows each request once, and keeps the updates. The SDK only logs a message that it rejects."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.updates: list[Any] = []
        self.asked: list[Any] = []
        self.complaints: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.complaints.append(self.format(record))

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.append(update)

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[PermissionOption], **_: Any
    ) -> RequestPermissionResponse:
        self.asked.append(tool_call)
        option = next(option for option in options if option.kind == "allow_once")
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=option.option_id))

    def of(self, kind: str) -> list[Any]:
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind: str) -> str:
        return "".join(update.content.text for update in self.of(kind))


def check(name: str, holds: object) -> None:
    if not holds:
        sys.exit(f"failed: {name}")
    print(f"passed: {name}")


async def first_run(agent: Any, editor: Editor) -> str:
    hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
    check("initialize", hello.agent_info.name == "steerline" and hello.agent_capabilities.load_session)
    session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
    check("a new session with modes", len(session.modes.available_modes) == 4)
    session_id: str = session.session_id
    await agent.set_session_mode(session_id=session_id, mode_id="ask")

    notes = EmbeddedResourceContentBlock(resource=TextResourceContents(uri="file:///notes.md", text="unsaved"))
    prompt = [TextContentBlock(text="fix it"), ImageContentBlock(data=PNG, mime_type="image/png"), notes]
    ending = await agent.prompt(session_id=session_id, prompt=prompt)
    check("a prompt with an image and a resource", ending.stop_reason == "end_turn")
    check("a change of mode", editor.of("current_mode_update")[0].current_mode_id == "ask")
    check("slash commands", editor.of("available_commands_update")[0].available_commands)
    check("text", editor.text("agent_message_chunk").endswith("Done."))
    check("thoughts", editor.text("agent_thought_chunk") == "Hmm.")
    check("tool calls", [call.kind for call in editor.of("tool_call")] == ["read", "edit"])
    check("a permission request with a diff", editor.asked[0].content[0].new_text == "new\n")
    check("a result with a diff", editor.of("tool_call_update")[-1].content[0].old_text == "old\n")

    editor.updates.clear()
    running = asyncio.create_task(agent.prompt(session_id=session_id, prompt=[TextContentBlock(text="wait")]))
    while not any("begun" in str(update.content) for update in editor.of("tool_call_update")):
        await asyncio.sleep(0.01)
    await agent.cancel(session_id=session_id)
    check("a cancel", (await running).stop_reason == "cancelled")
    await agent.close_session(session_id=session_id)
    return session_id


async def second_run(agent: Any, editor: Editor, session_id: str) -> None:
    await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
    listed = await agent.list_sessions(cwd=os.getcwd())
    check("the list of sessions", [session.session_id for session in listed.sessions] == [session_id])
    editor.updates.clear()
    await agent.load_session(cwd=os.getcwd(), session_id=session_id, mcp_servers=[])
    await agent.prompt(session_id=session_id, prompt=[TextContentBlock(text="go on")])
    check("a load with the history", len(editor.of("user_message_chunk")) == 2 and len(editor.of("tool_call")) == 3)
    check("a prompt after the load", editor.text("agent_message_chunk").endswith("Back."))


async def main() -> None:
    editor: Any = Editor()
    logging.getLogger().addHandler(editor)
    async with acp.spawn_agent_process(editor, *sys.argv[1:], env=os.environ) as (agent, _):
        session_id = await first_run(agent, editor)
    async with acp.spawn_agent_process(editor, *sys.argv[1:], env=os.environ) as (agent, _):
        await second_run(agent, editor, session_id)
    check(f"no message was rejected {editor.complaints or ''}", not editor.complaints)


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(), DEADLINE_SECS))
