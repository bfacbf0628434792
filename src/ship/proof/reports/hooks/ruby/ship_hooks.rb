# Keeps the journal of one start of RSpec or Minitest: the same lines as the Python hooks'.
module ShipHooks
  class Journal
    # From here on, runners that this process starts are left alone. Nil inside such a runner.
    def self.claim
      folder = ENV.delete("SHIP_CASES") or return
      ENV["RUBYLIB"] = (ENV["RUBYLIB"].to_s.split(":") - ["#{folder}/hooks/ruby"]).join(":")
      new(folder)
    end

    def initialize(folder)
      @folder = folder
      @home = Dir.pwd
      @count = 0
      @file = File.open("#{folder}/journals/#{Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)}-#{Process.pid}.jsonl", "ab")
      @file.sync = true
    end

    def note(file, name, outcome, message = "")
      fields = [text(File.expand_path(file, @home)), text(name), @count += 1, text(outcome), text(message.to_s[0, 2000])]
      @file.write("[#{fields.join(",")}]\n")
    end

    # A Rakefile may start another runner in the same process.
    def close
      @file.write("\"end\"\n")
      ENV["SHIP_CASES"] = @folder
    end

    private

    # Loading the json gem here could clash with the version that Bundler has locked.
    def text(value)
      plain = value.to_s.dup.force_encoding("UTF-8").scrub
      "\"#{plain.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}\""
    end
  end

  module RSpecReporter
    def start(*)
      ship_journal
      super
    end

    def notify_non_example_exception(error, context)
      ship_journal&.note(context[/while loading (.*?\.rb)\./, 1] || ".", "", "failed", error.message)
      super
    end

    def finish(*)
      if (journal = ship_journal)
        ship_examples.each { |example| ship_note(journal, example) }
        journal.close
      end
      @ship_journal = nil
      super
    end

    private

    def ship_journal
      @ship_journal = Journal.claim unless defined?(@ship_journal)
      @ship_journal
    end

    # In the order of their definition, with those that `exit` or `--fail-fast` kept from running.
    def ship_examples
      return [] if @non_example_exception_count.to_i > 0 && examples.empty?

      ::RSpec.world.example_groups.flat_map(&:descendants).flat_map(&:filtered_examples) | examples
    end

    def ship_note(journal, example)
      result = example.execution_result
      outcome = { passed: "passed", pending: "skipped" }.fetch(result.status, "failed")
      groups = example.example_group.parent_groups.reverse.map(&:description)
      # An example with no description is otherwise named by its line, or by its last matcher.
      title = example.metadata[:description_args].empty? ? "(unnamed)" : example.description
      message = result.exception&.message || "has no result: the run ended before this test did"
      journal.note(example.metadata[:rerun_file_path], [*groups, title].join(" > "), outcome, message)
    end
  end

  module MinitestReporter
    def start(*)
      @ship_journal = Journal.claim
      super
    end

    def record(result)
      outcome = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      # A spec's number changes when another is put before it.
      name = "#{result.klass}::#{result.name.sub(/\Atest_\d{4}_/, "")}"
      @ship_journal&.note(result.source_location.first, name, outcome, result.failure&.message)
      super
    end

    def report(*)
      @ship_journal&.close
      super
    end
  end

  waiting = { "RSpec::Core::Reporter" => RSpecReporter, "Minitest::CompositeReporter" => MinitestReporter }
  name = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    hook = waiting.delete(name.bind(point.self).call)
    point.self.prepend(hook) if hook
  end.enable
end
