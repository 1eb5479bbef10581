#include "launch/arguments.h"

#include <CLI/CLI.hpp>
#include <torch/version.h>

#include "keel_version.h"

namespace keel {
namespace {

using Command = Arguments::Command;

constexpr const char* kFooter = R"(Examples:
  trainer --config configs/quickstart.yaml
  trainer --config run.yaml --resume --cfg-options train_cfg.max_epochs=20
  trainer test --config run.yaml --checkpoint work_dirs/run/checkpoints/best

Exit status: 0 done; 2 bad config, data or usage; 3 halted by a numerical guard;
4 device, memory or disk; 5 lost a peer; 1 internal error; 128+N stopped by signal N.)";

class Parser {
 public:
  Parser() : app_("Keel trains vision models from MMEngine configs.", "trainer") {
    app_.footer(kFooter);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.set_version_flag("--version", "Keel " KEEL_VERSION ", LibTorch " TORCH_VERSION);
    app_.require_subcommand(0, 1);
    add_training_options();

    CLI::App& test = add_command("test", Command::test, "Score a checkpoint on the test data");
    add_config_options(test);
    add_run_options(test);
    test.add_option("--checkpoint", arguments_.subject,
                    "A checkpoint, work folder or safetensors file")
        ->required()
        ->type_name("PATH");

    add_config_options(
        add_command("config", Command::config, "Print a config, merged and expanded"));
    add_command("list", Command::list, "List the component types that configs may name")
        .add_option("type", arguments_.subject, "Only this kind, such as dataset or hook");
    add_command("inspect", Command::inspect, "Verify and describe a checkpoint")
        .add_option("path", arguments_.subject, "A checkpoint or a work folder")
        ->required();

    CLI::App& replay = add_command("replay", Command::replay, "Run the step of an incident again");
    replay.add_option("incident", arguments_.subject, "A folder in WORK_DIR/incidents")->required();
    add_overrides(replay);
    add_device(replay);
  }

  std::optional<Arguments> parse(const std::vector<std::string>& command_line) {
    try {
      app_.parse(std::vector<std::string>(command_line.rbegin(), command_line.rend() - 1));
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw InputError("{}\nSee trainer --help.", error.what());
    }
    check_usage();
    for (const std::string& assignment : assignments_) {
      arguments_.overrides.push_back(parse_override(assignment));
    }
    arguments_.overrides.insert(arguments_.overrides.end(), flags_.begin(), flags_.end());
    arguments_.resume.enabled = app_.count("--resume") > 0;
    // "auto" is upstream's word for the newest.
    if (resume_path_ != "auto") arguments_.resume.path = resume_path_;
    return arguments_;
  }

 private:
  void check_usage() const {
    const Command command = arguments_.command;
    if (command != Command::train) {
      for (const CLI::Option* option : app_.get_options()) {
        if (option->count() == 0) continue;
        throw InputError(
            "{} comes before '{}', where it is an option of training\nPut the command first.",
            option->get_name(), app_.get_subcommands().front()->get_name());
      }
    }
    const bool needs_config =
        command == Command::train || command == Command::test || command == Command::config;
    if (needs_config && arguments_.config.empty()) {
      throw InputError("--config is required\nSee trainer --help.");
    }
  }

  CLI::App& add_command(const std::string& name, Command command, const std::string& description) {
    return *app_.add_subcommand(name, description)->footer("")->callback([=, this] {
      arguments_.command = command;
    });
  }

  void add_training_options() {
    add_config_options(app_);
    add_run_options(app_);
    app_.add_option(
            "--resume", resume_path_,
            "Continue from PATH, or from the work folder's newest sound checkpoint if it has one")
        ->expected(0, 1)
        ->type_name("PATH");
    app_.add_flag("--allow-changes", arguments_.resume.allow_changes,
                  "Resume although the config or data changed in a way that alters the training");
    add_setting<std::int64_t>(app_, "--seed", "randomness.seed", "The seed of every random draw")
        ->type_name("N");
    add_switch(app_, "--auto-scale-lr", "auto_scale_lr.enable",
               "Scale the learning rate to the batch size");
  }

  void add_config_options(CLI::App& app) {
    app.add_option("--config", arguments_.config, "The config, in YAML or JSON")->type_name("FILE");
    add_overrides(app);
  }

  void add_overrides(CLI::App& app) {
    app.add_option("--cfg-options", assignments_, "Settings over the config, as a.b.0.c=VALUE")
        ->type_name("KEY=VALUE");
  }

  void add_device(CLI::App& app) {
    add_setting<std::string>(app, "--device", "runtime.device", "Where to compute")
        ->type_name("auto|cpu|cuda");
  }

  void add_run_options(CLI::App& app) {
    add_setting<std::string>(app, "--work-dir", "work_dir",
                             "The folder for logs and checkpoints (default: work_dirs/CONFIG_NAME)")
        ->type_name("DIR");
    add_device(app);
    app.add_option("--nproc", arguments_.processes, "Run this many processes on this machine")
        ->check(CLI::Range(1, 1024).description(""))
        ->type_name("N");
    app.add_flag("--amp", arguments_.amp, "Use mixed precision where the hardware has it");
    add_switch(app, "--deterministic", "randomness.deterministic",
               "Use only operators that repeat bit for bit");
  }

  template <class T>
  CLI::Option* add_setting(CLI::App& app, const std::string& flag, const std::string& path,
                           const std::string& description) {
    return app.add_option_function<T>(
        flag, [=, this](const T& value) { flags_.push_back({path, {value, Origin(flag)}}); },
        description);
  }

  void add_switch(CLI::App& app, const std::string& flag, const std::string& path,
                  const std::string& description) {
    app.add_flag_callback(
        flag, [=, this] { flags_.push_back({path, {true, Origin(flag)}}); }, description);
  }

  CLI::App app_;
  Arguments arguments_;
  std::vector<std::string> assignments_;
  std::vector<Override> flags_;
  std::string resume_path_;
};

}  // namespace

std::optional<Arguments> parse_arguments(const std::vector<std::string>& command_line) {
  return Parser().parse(command_line);
}

}  // namespace keel
