#include "launch/arguments.h"

#include <CLI/CLI.hpp>

#include "keel/version.h"

namespace keel {
namespace {

using Command = Arguments::Command;

constexpr const char* kFooter = R"(Examples:
  trainer init my_data --out run.yaml
  trainer --config run.yaml --resume --cfg-options train_cfg.max_epochs=20
  trainer test --checkpoint work_dirs/run/checkpoints/best
  trainer predict --checkpoint work_dirs/run photo.jpg
  trainer export --checkpoint work_dirs/run --out model.onnx

Exit status: 0 done; 2 bad config, data or usage; 3 halted by a numerical guard;
4 device, memory or disk; 5 lost a peer; 1 internal error; 128+N stopped by signal N.)";

// Older releases of CLI11 have no such setting, and never reformat the footer.
void keep_footer_as_written(auto& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) {
    formatter.enable_footer_formatting(false);
  }
}

void settle_layout(LaunchOptions& launch) {
  if (launch.node_rank >= launch.nodes) {
    throw InputError("--node-rank is {}, and must be below --nnodes, which is {}", launch.node_rank,
                     launch.nodes);
  }
  if (launch.wants_supervisor() && !launch.launcher.empty() && launch.launcher != "none") {
    throw InputError(
        "--launcher {} starts the processes, so --nproc, --nnodes and --max-restarts cannot\nLeave "
        "out one or the other.",
        launch.launcher);
  }
  if (launch.nodes == 1) return;
  if (launch.master_host.empty()) {
    throw InputError("--nnodes needs --master-addr, the address of machine 0");
  }
  if (launch.master_port == 0) launch.master_port = kUsualPort;
}

class Parser {
 public:
  Parser() : app_("Keel trains vision models from MMEngine configs.", "trainer") {
    app_.footer(kFooter);
    keep_footer_as_written(*app_.get_formatter());
    app_.set_version_flag("--version", KEEL_BUILD_NAME);
    app_.require_subcommand(0, 1);
    add_training_options();

    CLI::App& test = add_command("test", Command::test, "Score a checkpoint on the test data");
    add_config_options(test);
    add_run_options(test);
    test.add_flag("--tta", arguments_.augments_test,
                  "Average over the views that the config's tta_pipeline makes of each image");
    test.add_option("--checkpoint", arguments_.subject,
                    "A checkpoint or a work folder; with --config, also a file of weights or a URL")
        ->required()
        ->type_name("PATH");

    CLI::App& check =
        add_command("check", Command::check, "Load all of a config's data, and report on it");
    add_config_options(check);
    add_own_code(check);
    add_setting<std::string>(check, "--work-dir", "work_dir",
                             "The folder in whose check/ the report goes")
        ->type_name("DIR");

    add_config_options(
        add_command("config", Command::config, "Print a config, merged and expanded"));
    CLI::App& list =
        add_command("list", Command::list, "List the component types that configs may name");
    list.add_option("type", arguments_.subject, "Only this kind, such as dataset or hook");
    add_plugins(list);
    add_command("inspect", Command::inspect, "Verify and describe a checkpoint")
        .add_option("path", arguments_.subject, "A checkpoint or a work folder")
        ->required();

    add_init();
    add_report();
    add_score();
    add_predict();
    add_export();

    CLI::App& replay = add_command("replay", Command::replay, "Run the step of an incident again");
    replay.add_option("incident", arguments_.subject, "A folder in WORK_DIR/incidents")->required();
    add_overrides(replay);
    add_device(replay);
    add_own_code(replay);
    add_place_options(
        add_command("doctor", Command::doctor, "Check the machine, its GPUs and the network"));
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
    settle_layout(arguments_.launch);
    for (const std::string& assignment : assignments_) {
      arguments_.overrides.push_back(parse_override(assignment));
    }
    arguments_.overrides.insert(arguments_.overrides.end(), flags_.begin(), flags_.end());
    arguments_.resume.enabled = app_.count("--resume") + app_.count("--resume-from") > 0;
    // "auto" is upstream's word for the newest checkpoint.
    if (resume_path_ != "auto") arguments_.resume.path = resume_path_;
    return arguments_;
  }

 private:
  void check_usage() const {
    const Command command = arguments_.command;
    if (command != Command::train) {
      for (const CLI::Option* option : app_.get_options()) {
        // A launcher puts the local rank before all other arguments.
        if (option->count() == 0 || option->check_lname("local-rank")) continue;
        throw InputError(
            "{} comes before '{}', where it is an option of training\nPut the command first.",
            option->get_name(), app_.get_subcommands().front()->get_name());
      }
    }
    const bool needs_config =
        command == Command::train || command == Command::check || command == Command::config;
    if (needs_config && arguments_.config.empty()) {
      throw InputError("--config is required\nSee trainer --help.");
    }
  }

  CLI::App& add_command(const std::string& name, Command command, const std::string& description) {
    return *app_.add_subcommand(name, description)->footer("")->callback([=, this] {
      arguments_.command = command;
    });
  }

  void add_init() {
    CLI::App& app = add_command("init", Command::init, "Write a config for a folder of data");
    app.add_option("data", arguments_.subject, "The folder, or one file of annotations in it")
        ->required();
    app.add_option("--out", arguments_.out, "The YAML file to write")
        ->required()
        ->type_name("FILE");
    app.add_option("--layout", arguments_.layout,
                   "Which labels to take, if there are several kinds")
        ->check(CLI::IsMember({"classes", "coco", "yolo", "voc", "masks"}));
    app.add_flag("--boxes-only", arguments_.wants_boxes_only,
                 "Detect boxes, although the objects have masks");
    app.add_flag("--from-scratch", arguments_.starts_from_scratch,
                 "Use no pretrained weights, and train for longer");
    app.add_option("--test-share", arguments_.test_share,
                   "Hold this share of the images out as a test set")
        ->check(within(0.0, 0.5))
        ->type_name("X");
    app.add_flag("--force", arguments_.force, "Replace the file if it exists");
    add_setting<std::string>(app, "--device", "runtime.device",
                             "What the model is to be trained on")
        ->type_name("auto|cpu|cuda");
  }

  void add_report() {
    CLI::App& app = add_command("report", Command::report, "Compare runs on one page");
    app.add_option("run", arguments_.inputs, "Work folders")->required();
    app.add_option("--out", arguments_.out, "The page to write (default: comparison.html)")
        ->type_name("FILE");
  }

  void add_thresholds(CLI::App& app) {
    app.add_option("--thresholds", arguments_.thresholds,
                   "Each class's own least score: the validation's best, or a file of them")
        ->type_name("best|FILE");
  }

  void add_score() {
    CLI::App& app = add_command("score", Command::score, "Score saved predictions");
    add_config_options(app);
    add_plugins(app);
    app.get_option("--config")->required();
    app.add_option("--predictions", arguments_.subject,
                   "What `predict` wrote, a COCO result file, or a folder of masks")
        ->required()
        ->type_name("PATH");
    add_setting<std::string>(app, "--work-dir", "work_dir",
                             "The folder for metrics.jsonl (default: work_dirs/CONFIG_NAME)")
        ->type_name("DIR");
  }

  void add_predict() {
    CLI::App& app = add_command("predict", Command::predict, "Use a trained model on new inputs");
    app.add_option("--checkpoint", arguments_.subject,
                   "A checkpoint or a work folder; with --config, also a file of weights or a URL")
        ->required()
        ->type_name("PATH");
    app.add_option("input", arguments_.inputs, "Images, videos or scans, or folders of them")
        ->required();
    app.add_option("--out", arguments_.out, "The folder for the results (default: predictions)")
        ->type_name("DIR");
    app.add_option("--min-score", arguments_.prediction.showing.min_score,
                   "Leave out weaker detections")
        ->check(within(0.0, 1.0))
        ->type_name("X")
        ->capture_default_str();
    app.add_flag_callback("--no-pictures", [this] { arguments_.draws = false; }, "Draw nothing");
    add_thresholds(app);
    StreamOptions& stream = arguments_.prediction;
    app.add_option("--batch-size", stream.batch_size,
                   "The most inputs in a batch (default: by their size)")
        ->check(within(1, 4096))
        ->type_name("N");
    CLI::Option* tiles =
        app.add_option("--tile", stream.tile_size, "See larger images in square tiles of this side")
            ->check(within(32, 16384))
            ->type_name("PIXELS");
    app.add_option("--overlap", stream.tile_overlap,
                   "The share of a tile that its neighbour has too")
        ->check(within(0.0, 0.9))
        ->needs(tiles)
        ->type_name("X")
        ->capture_default_str();
    CLI::Option* labels = app.add_option("--labels", arguments_.labels,
                                         "Also write the detections as labels to correct")
                              ->check(CLI::IsMember({"coco", "yolo"}));
    app.add_flag("--force", arguments_.force, "Replace labels that exist")->needs(labels);
    app.add_option("--coco-results", arguments_.coco_results,
                   "Also write COCO's results, with the ids of these annotations")
        ->type_name("FILE");
    add_config_options(app);
    add_device(app);
    add_own_code(app);
  }

  void add_plugins(CLI::App& app) {
    app.add_option("--plugin", arguments_.plugins, "A library of your own components; may repeat")
        ->allow_extra_args(false)
        ->type_name("FILE");
  }

  void add_own_code(CLI::App& app) {
    add_plugins(app);
    app.add_flag("--allow-code", arguments_.allows_code,
                 "Let the config run the TorchScript files that it names");
  }

  void add_export() {
    CLI::App& app =
        add_command("export", Command::export_model, "Write an ONNX file, or weights for PyTorch");
    app.add_option("--checkpoint", arguments_.subject,
                   "A checkpoint, work folder, file of weights or URL")
        ->required()
        ->type_name("PATH");
    app.add_option("--out", arguments_.out, "The file to write: .onnx, .pth or .safetensors")
        ->required()
        ->type_name("FILE");
    app.add_option("--classes", arguments_.classes,
                   "The names of the weights' classes, in the order of their outputs; or a file "
                   "with one on each line")
        ->type_name("NAME");
    app.add_flag("--force", arguments_.force, "Replace the file if it exists");
    add_thresholds(app);
    app.add_flag("--raw", arguments_.is_raw, "ONNX: leave out normalisation and post-processing")
        ->excludes("--thresholds");
    app.add_option("--size", arguments_.size, "ONNX: take only images of this width and height")
        ->expected(2)
        ->check(within(1, 16384))
        ->type_name("N");
    add_config_options(app);
    add_own_code(app);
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
    add_launch_option(app_, "--max-restarts", arguments_.launch.max_restarts, "N",
                      "Go on from the last checkpoint this many times after losing a rank")
        ->check(within(0, 1'000'000));
    add_switch(app_, "--auto-scale-lr", "auto_scale_lr.enable",
               "Scale the learning rate to the batch size");
    add_toolbox_options();
  }

  // The flags of the toolboxes' tools/train.py.
  void add_toolbox_options() {
    const std::string group = "AS IN THE TOOLBOXES";
    app_.add_option("--resume-from", resume_path_, "The same as --resume PATH")
        ->type_name("PATH")
        ->excludes("--resume")
        ->group(group);
    app_.add_flag("--auto-resume", arguments_.resumes_automatically,
                  "The same as --resume, unless the config names a checkpoint to resume from")
        ->group(group);
    add_setting<std::string>(app_, "--load-from", "load_from", "The weights to start from")
        ->type_name("PATH")
        ->group(group);
    app_.add_flag_callback(
            "--validate", [this] { arguments_.validates = true; }, "Validate during training")
        ->group(group);
    app_.add_flag_callback(
            "--no-validate", [this] { arguments_.validates = false; }, "Do not validate")
        ->excludes("--validate")
        ->group(group);
    app_.add_flag("--test-last", arguments_.tests_last, "Test the last checkpoint after training")
        ->group(group);
    app_.add_flag("--test-best", arguments_.tests_best, "Test the best checkpoint after training")
        ->group(group);
    app_.add_flag_callback(
            "--diff-seed,--diff_seed,--diff-rank-seed",
            [this] {
              flags_.push_back(
                  {"randomness.diff_rank_seed", {true, Origin::of_override("--diff-seed")}});
            },
            "No two ranks draw alike, which also holds without it")
        ->group(group);
  }

  void add_config_options(CLI::App& app) {
    app.add_option("--config", arguments_.config, "The config, in YAML, JSON or Python")
        ->type_name("FILE");
    add_overrides(app);
  }

  void add_overrides(CLI::App& app) {
    app.add_option("--cfg-options,--options", assignments_,
                   "Settings over the config, as a.b.0.c=VALUE")
        ->type_name("KEY=VALUE");
  }

  void add_device(CLI::App& app) {
    add_setting<std::string>(app, "--device", "runtime.device", "Where to compute")
        ->type_name("auto|cpu|cuda");
  }

  void add_place_options(CLI::App& app) {
    add_setting<std::string>(app, "--work-dir", "work_dir",
                             "The folder for logs and checkpoints (default: work_dirs/CONFIG_NAME)")
        ->type_name("DIR");
    add_device(app);

    LaunchOptions& launch = arguments_.launch;
    add_launch_option(app, "--nproc", launch.processes, "N",
                      "Run this many processes on this machine")
        ->check(within(1, 1024));
    add_launch_option(app, "--nnodes", launch.nodes, "N", "The machines of the job")
        ->check(within(1, 65536));
    add_launch_option(app, "--node-rank", launch.node_rank, "R", "This machine's number, from 0")
        ->check(within(0, 65535));
    add_launch_option(app, "--master-addr", launch.master_host, "HOST", "The address of machine 0");
    add_launch_option(app, "--master-port", launch.master_port, "PORT",
                      "Its port (default: 29500, or on one machine a free one)")
        ->check(within(1, 65535));
    add_launch_option(app, "--launcher", launch.launcher, "none|pytorch|slurm|mpi",
                      "What started the processes (default: as the environment says)")
        ->check(CLI::IsMember({"none", "pytorch", "slurm", "mpi"}).description(""));
    app.add_option_function<int>(
           "--local-rank,--local_rank", [this](const int& rank) { arguments_.local_rank = rank; },
           "This process's number on its machine, unless LOCAL_RANK is set")
        ->check(within(0, 1023))
        ->type_name("R")
        ->group("SEVERAL PROCESSES");
    const auto add_timeout = [&](const char* flag, double& seconds, const char* description) {
      add_launch_option(app, flag, seconds, "SECONDS", description)
          ->check(within(0.5, 1e6))
          ->capture_default_str();
    };
    add_timeout("--join-timeout", launch.timeouts.join, "For all ranks to arrive");
    add_timeout("--heartbeat-timeout", launch.timeouts.heartbeat,
                "Of silence, before a rank counts as lost");
    add_timeout("--stall-timeout", launch.timeouts.stall,
                "Without progress on any rank, before the job counts as stuck");
  }

  template <class T>
  static CLI::Option* add_launch_option(CLI::App& app, const std::string& flag, T& value,
                                        const std::string& kind, const std::string& description) {
    return app.add_option(flag, value, description)->type_name(kind)->group("SEVERAL PROCESSES");
  }

  template <class T>
  static CLI::Validator within(T low, T high) {
    return CLI::Range(low, high).description("");
  }

  void add_run_options(CLI::App& app) {
    add_place_options(app);
    add_own_code(app);
    app.add_flag("--amp", arguments_.amp, "Use mixed precision where the hardware has it");
    add_switch(app, "--deterministic", "randomness.deterministic",
               "Use only operators that repeat bit for bit");
  }

  template <class T>
  CLI::Option* add_setting(CLI::App& app, const std::string& flag, const std::string& path,
                           const std::string& description) {
    return app.add_option_function<T>(
        flag,
        [=, this](const T& value) { flags_.push_back({path, {value, Origin::of_override(flag)}}); },
        description);
  }

  void add_switch(CLI::App& app, const std::string& flag, const std::string& path,
                  const std::string& description) {
    app.add_flag_callback(
        flag, [=, this] { flags_.push_back({path, {true, Origin::of_override(flag)}}); },
        description);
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
