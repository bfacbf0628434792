// Node loads this into every process of a gate. It acts only in a test runner.
const fs = require("fs");
const path = require("path");
const { isMainThread } = require("worker_threads");
const journal = require("./journal.cjs");

const JEST = /\/(jest(-cli)?\/bin\/jest|(react-scripts|craco)\/(dist\/)?scripts\/test)\.js$/;
const VITEST = /\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/;
const MOCHA = /(?<=\/mocha)\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/;
const AVA = /(?<=\/ava)\/entrypoints\/cli\.m?js$/;
const TAP = /\/tap\/(bin\/run\.js|dist\/(esm|mjs)\/run\.m?js)$/;
const TSX = /\/tsx\/dist\/cli\.[cm]?js$/;

const given = (flag) => process.argv.some((arg) => arg.split("=")[0] === flag);
const hook = (name) => path.join(__dirname, name);

function append(args) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...args);
}

// The journal is opened here, so that a runner that ends before its reporter loads is noticed.
function takeOver() {
  const folder = journal.claim();
  process[Symbol.for("ship.journal")] = journal.open(folder);
  const only = journal.only(folder);
  return only && (only.length ? only : [hook("no-tests")]);
}

function jest() {
  const only = takeOver();
  if (only) {
    const literal = given("--runTestsByPath");
    const escaped = (file) => file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    process.argv.splice(2, 0, ...(literal ? [] : only.map((file) => `${escaped(file)}$`)));
    append(given("--passWithNoTests") ? [] : ["--passWithNoTests"]);
  }
  append(given("--reporters") ? [] : ["--reporters=default"]);
  append([`--reporters=${hook("jest.cjs")}`]);
}

function vitest() {
  const only = takeOver();
  append(given("--reporter") ? [] : ["--reporter=default"]);
  append([`--reporter=${hook("vitest.mjs")}`]);
  if (only) append(given("--passWithNoTests") ? only : [...only, "--passWithNoTests"]);
}

function ava(home) {
  const only = takeOver();
  if (only) append(only);
  require("./ava.cjs")(home, process[Symbol.for("ship.journal")], Boolean(only));
}

// Never narrowed, since tap fails a run that covers too little of the code.
function tap() {
  const report = journal.report(journal.claim(), "tap");
  const own = /\0(?:--output-file[=\0]|-o[=\0]?)([^\0]+)/.exec(process.argv.join("\0"));
  if (own) process.on("exit", () => fs.existsSync(own[1]) && fs.copyFileSync(own[1], report));
  else append([`--output-file=${report}`]);
  // With a file to write, its raw output would show every line twice.
  if (!process.argv.some((arg) => /^(-R|--reporter\b)/.test(arg))) append(["--reporter=terse"]);
}

// tsx starts Node by its full path, past the shim that would add these.
function tsx() {
  const flags = [`--test-reporter=${hook("node-test.cjs")}`, "--test-reporter-destination=stderr"];
  if (!given("--test-reporter")) flags.push("--test-reporter=spec");
  if (!given("--test-reporter-destination")) flags.push("--test-reporter-destination=stdout");
  process.argv.splice(process.argv.indexOf("--test") + 1, 0, ...flags);
}

// One file of `node --test`. If it exits early with 0, Node reports the whole file as passed.
function testFile(file) {
  const folder = journal.claim();
  const only = journal.only(folder);
  // Node names the file that declares a test, which may be one that several test files import.
  const direct = only && only.every((name) => /test|spec/.test(path.basename(name)));
  if (direct && !only.includes(file)) process.exit(0);
  let finished = process.execArgv.includes("--test-force-exit");
  process.on("beforeExit", () => (finished = true));
  process.on("exit", (code) => {
    if (finished || code) return;
    const report = journal.open(folder);
    report.note(file, [], "failed", "exited before its tests had finished");
    report.close();
  });
}

const TAP_CHORES = /^(build|config|dump-config|help|list|plugins?|repl|replay|report|versions?)$/;
const INQUIRIES = ["--version", "--help", "--listTests", "--showConfig", "--clearCache"];

if (isMainThread && process.env.SHIP_CASES && fs.existsSync(process.argv[1] || "")) {
  const script = fs.realpathSync(process.argv[1]);
  const inquiry = INQUIRIES.some(given);
  if (process.env.NODE_TEST_CONTEXT) testFile(script);
  else if (JEST.test(script) && !inquiry) jest();
  else if (VITEST.test(script) && !inquiry && !/^(list|bench)$/.test(process.argv[2])) vitest();
  else if (MOCHA.test(script)) require("./mocha.cjs")(script.replace(MOCHA, ""));
  else if (AVA.test(script) && !inquiry && process.argv[2] !== "reset-cache") ava(script.replace(AVA, ""));
  else if (TAP.test(script) && !inquiry && !TAP_CHORES.test(process.argv[2])) tap();
  else if (TSX.test(script) && given("--test")) tsx();
}
