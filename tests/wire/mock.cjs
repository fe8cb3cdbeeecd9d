// Starts aimock, a mock server by other authors, and prints its address. The argument is the folder it is installed in.
const { LLMock } = require(require.resolve("@copilotkit/aimock", { paths: [process.argv[2]] }));

const call = (name, input) => ({ reasoning: "A tool is needed.", toolCalls: [{ name, arguments: JSON.stringify(input) }] });

function answer(request) {
  const last = request.messages.at(-1);
  const text = typeof last.content === "string" ? last.content : JSON.stringify(last.content);
  if (last.role === "tool") return { content: `The tool gave: ${text.slice(0, 80)}` };
  const [, verb, rest] = text.match(/(Read|Run|Patch) ([^"\\]+)["}\]]*$/) ?? [];
  if (verb === "Read") return call("read", { path: rest });
  if (verb === "Run") return call("bash", { command: rest });
  if (verb === "Patch") return call("apply_patch", { type: "create_file", path: rest, diff: "+new\n" });
  return { reasoning: "No tool is needed.", content: "Noted." };
}

const mock = new LLMock({ host: "127.0.0.1", port: 0 });
mock.on({ predicate: () => true }, answer);
mock.start().then((url) => console.log(url));
