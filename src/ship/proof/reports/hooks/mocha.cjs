// Listens to mocha's runner, so that the project's own reporter stays.
const journals = require("./journal.cjs");

module.exports = (home) => {
  const loaded = require(home);
  const { prototype } = loaded.default || loaded;
  const { loadFilesAsync, run } = prototype;
  let journal, only;

  // Not before, since mocha's command may only start another process to do the work.
  function takeOver() {
    if (journal) return;
    const folder = journals.claim();
    journal = journals.open(folder);
    only = journals.only(folder);
  }

  prototype.loadFilesAsync = async function (...args) {
    prototype.loadFilesAsync = loadFilesAsync;
    takeOver();
    this.bail(false); // Before any suite has copied it.
    let loading;
    this.suite.on("pre-require", (_context, file) => (loading = file));
    try {
      return await loadFilesAsync.apply(this, args);
    } catch (error) {
      if (loading) journal.note(loading, [], "failed", error && error.message);
      journal.close();
      throw error;
    }
  };

  prototype.run = function (...args) {
    Object.assign(prototype, { loadFilesAsync, run });
    takeOver();
    if (only) narrow(this, only);
    const runner = run.apply(this, args);
    listen(runner, journal);
    return runner;
  };
};

// Every file has been loaded, since any of them may hold hooks or set-up for the others.
function narrow(mocha, only) {
  const { suite, options } = mocha;
  const wanted = ({ file }) => !file || only.includes(file);
  suite.suites = suite.suites.filter(wanted);
  suite.tests = suite.tests.filter(wanted);
  options.failZero = false;
  const files = mocha.files.filter((file) => only.includes(file));
  if (options.parallel && files.length) mocha.files = files;
}

function listen(runner, journal) {
  const keys = new Map();
  // A test that is retried runs as a copy.
  const original = (test) => (test.retriedTest && test.retriedTest()) || test;

  function note(test, outcome, error) {
    if (!keys.has(original(test))) keys.set(original(test), keys.size);
    const names = test.titlePath().map((title) => title || "(unnamed)");
    const message = error && error.message;
    journal.note(test.file || process.cwd(), names, outcome, message, keys.get(original(test)));
  }

  runner.on("pass", (test) => note(test, "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", (test, error) => note(test, "failed", error));
  runner.once("end", () => {
    // Mocha says nothing of the tests that a failed hook or a suite's `bail` kept from running.
    runner.suite.eachTest((test) => {
      const selected = (test.fullTitle().search(runner._grep) >= 0) !== Boolean(runner._invert);
      if (selected && !keys.has(original(test))) note(test, test.isPending() ? "skipped" : null);
    });
    journal.close();
  });
}
