// @ts-check
// Plays an editor with Microsoft's test client: node editor.js PDBG SCENARIO SETTINGS
const assert = require("node:assert/strict");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [pdbg, scenario, json] = process.argv.slice(2);
/** @type {{request: string, args: object, source: string, line: number, summary: string, rank: number}} */
const settings = JSON.parse(json);
const client = new DebugClient(pdbg, "dap", "pdbg");
client.defaultTimeout = 60000;
let printed = "";
client.on("output", (event) => (printed += event.body.output));

/** @type {(command: string, args?: object) => Promise<any>} */
const ask = async (command, args) => (await client.send(command, args)).body;
/** @type {(event: string, command: string, args?: object) => Promise<any>} */
const until = async (event, command, args) => (await Promise.all([client.waitForEvent(event), ask(command, args)]))[0].body;
/** @type {(threadId: number) => Promise<any>} */
const topFrame = async (threadId) => (await ask("stackTrace", { threadId })).stackFrames[0];

/** Opens a frame's scope, and then variables by their names.
 * @type {(frame: {id: number}, ...names: string[]) => Promise<any>} */
async function find(frame, scope, ...names) {
  let at = (await ask("scopes", { frameId: frame.id })).scopes.find((s) => s.name === scope);
  for (const name of names) {
    const { variables } = await ask("variables", { variablesReference: at.variablesReference });
    at = variables.find((v) => v.name === name);
    assert(at, `${name} is not among ${JSON.stringify(variables)}`);
  }
  return at;
}

/** @type {(...breakpoints: object[]) => Promise<any>} */
const breakAt = async (...breakpoints) => (await ask("setBreakpoints", { source: { path: settings.source }, breakpoints })).breakpoints;

/** @type {Record<string, () => Promise<void>>} */
const scenarios = {
  async hang() {
    const stop = await until("stopped", "configurationDone");
    assert.equal(stop.description, settings.summary);
    assert.equal(stop.threadId, settings.rank + 1);
    const frame = await topFrame(stop.threadId);
    assert.deepEqual([frame.source.path, frame.line], [settings.source, settings.line]);
    assert.match((await find(frame, "Queues", "receives", "0")).value, /tag 14/);
    const names = (await ask("threads")).threads.map((thread) => thread.name.split(" at ")[0]);
    assert.deepEqual(names, "snapshot" in settings.args && settings.args.large ? ["ranks 0,2-19", "rank 1"] : ["rank 0", "rank 1", "rank 2", "rank 3"]);
    await ask("disconnect");
  },

  async branch() {
    const stop = await until("stopped", "configurationDone");
    const [parted, waiting] = (await ask("stackTrace", { threadId: stop.threadId })).stackFrames;
    assert.deepEqual([parted.source.path, parted.line], [settings.source, settings.line]);
    assert.match(waiting.name, /MPI_Barrier/);
    assert.match(printed, /grid->ncells is 0 on rank 2/);
    await ask("disconnect");
  },

  async values() {
    const set = await breakAt({ line: settings.line, condition: "round == 2" }, { line: settings.line, logMessage: "round {round}" }, { line: 9999 });
    assert.deepEqual(set.map((b) => b.verified), [true, true, false]);
    assert.equal((await until("stopped", "configurationDone")).reason, "breakpoint");
    let frame = await topFrame(2);
    assert.equal(frame.line, settings.line);
    const u = await find(frame, "Locals", "rod", "u");
    assert.equal(u.indexedVariables, 1000);
    const page = await ask("variables", { variablesReference: u.variablesReference, start: 776, count: 2 });
    assert.deepEqual(page.variables.map((v) => v.name + v.value), ["[776]1", "[777]NaN"]);
    const plate = await ask("evaluate", { expression: "plate[0][0]@2000", frameId: frame.id });
    assert.equal((await ask("variables", { variablesReference: plate.variablesReference })).variables.length, 2000);
    assert.equal((await find(frame, "Locals", "rod", "options", '["dt"]')).value, "0.125");
    assert.equal((await find(frame, "Across ranks", "rank", "rank 1")).value, "1");
    assert.equal((await ask("evaluate", { expression: "rank + 1", frameId: frame.id, context: "hover" })).result, "2");
    assert.match((await ask("evaluate", { expression: "print rod.u", context: "repl" })).result, /u\[777\] is NaN on rank 1/);
    assert.deepEqual((await ask("completions", { text: "print rod.ph", column: 13 })).targets, [{ label: "phase" }]);

    await assert.rejects(ask("evaluate", { expression: "nothing", frameId: frame.id }), /there is no nothing here/);
    await assert.rejects(ask("stackTrace", { threadId: 99 }), /no thread 99/);
    await assert.rejects(ask("variables", { variablesReference: "x" }), /cannot be read/);
    await assert.rejects(ask("stepBack"), /does not offer/);

    const { variablesReference } = await find(frame, "Locals");
    await ask("variables", { variablesReference });
    assert.equal((await ask("setVariable", { variablesReference, name: "flags", value: "6 * 7" })).value, "42");
    assert.equal((await until("stopped", "next", { threadId: 2 })).reason, "step");
    frame = await topFrame(2);
    assert.equal(frame.line, settings.line + 1);
    await breakAt();
    await ask("continue", { threadId: 2 });
    assert.equal((await until("stopped", "pause", { threadId: 1 })).reason, "pause");
    require("node:fs").writeFileSync("stop", "");
    assert.equal((await until("exited", "continue", { threadId: 1 })).exitCode, 0);
    assert.match(printed, /rank 1: round 1\n[^]*correct, with flags 42/);
    await ask("disconnect");
  },

  async crash() {
    require("node:fs").writeFileSync("fail", "");
    const stop = await until("stopped", "configurationDone");
    assert.match(`${stop.reason} ${stop.description}`, /^exception Rank 1: SIGSEGV/);
    assert.equal((await find(await topFrame(stop.threadId), "Locals", "slot")).value, String(2 ** 44));
    await ask("disconnect");
  },

  async die() {
    await breakAt({ line: settings.line });
    await until("stopped", "configurationDone");
    process.kill(process.pid, "SIGKILL");
  },
};

(async () => {
  await client.start();
  await client.initializeRequest();
  await assert.rejects(ask("threads"), /attach or launch first/);
  await assert.rejects(ask("attach", { snapshot: "missing.json" }), /missing.json/);
  await until("initialized", settings.request, settings.args);
  await scenarios[scenario]();
  process.exit(0);
})().catch((error) => {
  console.error(error, printed);
  process.exit(1);
});
