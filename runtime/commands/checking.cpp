#include "runtime/commands/checking.h"

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/commands/rehearsal.h"
#include "runtime/config/writer.h"
#include "runtime/core/text.h"
#include "runtime/data/spot_check.h"
#include "runtime/data/survey_report.h"
#include "runtime/engine/requirements.h"
#include "runtime/engine/training.h"
#include "runtime/session/work_folder.h"

namespace keel {
namespace {

constexpr std::array kSplits{"train", "val", "test"};
constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kClassesPrinted = 20;
constexpr std::size_t kProblemsPrinted = 10;

// The report on one dataset, with its long lists cut to the given lengths.
std::string describe_split(const std::string& key, const Dataset& dataset, const Survey& survey,
                           std::size_t most_classes, std::size_t most_problems) {
  std::string text = fmt::format(
      "{}: {} samples{}{}\n", key, survey.samples,
      survey.samples < dataset.size() ? fmt::format(" ({} with repeats)", dataset.size()) : "",
      survey.classes.empty() ? "" : fmt::format(", {} classes", survey.classes.size()));
  const auto add = [&](const std::string& line) {
    text += line.empty() ? "\n" : fmt::format("  {}\n", printable(line));
  };
  std::ranges::for_each(tabulate(survey, dataset.classes(), most_classes), add);

  const std::vector<DataProblem> problems = dataset.problems();
  const std::vector<std::string> list = list_problems(survey, problems);
  add("");
  add(fmt::format("Problems: {}", list.size()));
  if (!survey.bad.empty()) add(fmt::format("{} x sample that cannot be loaded", survey.bad.size()));
  if (!survey.rejected.empty()) {
    add(fmt::format("{} x sample that the pipeline rejects", survey.rejected.size()));
  }
  std::ranges::for_each(summarize_problems(problems), add);
  if (!list.empty()) add("");
  for (std::size_t i = 0; i < std::min(list.size(), most_problems); ++i) add(list[i]);
  if (list.size() > most_problems) add(fmt::format("and {} more", list.size() - most_problems));
  return text + "\n";
}

class Checker {
 public:
  Checker(const Node& config, const Host& host)
      : config_(config),
        host_(host),
        options_(config),
        settings_(options_, host),
        folder_(settings_.work_dir / "check") {}

  void run() {
    const Process::Claim claim = settings_.claim_process(host_);
    WorkFolder(folder_).prepare();
    if (options_.has("model") && options_.has("train_dataloader")) attempt([&] { build_run(); });
    Named<std::string> checked;  // The split of each dataset, by its options.
    for (const std::string split : kSplits) {
      const Node* dataset = config_.find(split + "_dataloader.dataset");
      if (!options_.has(split + "_dataloader")) continue;
      std::string& first = checked[split == "train" || !dataset ? split : to_yaml(*dataset)];
      if (first.empty()) {
        first = split;
        attempt([&] { check_split(split); });
      } else {
        say(fmt::format("{}_dataloader has the dataset of {}_dataloader\n\n", split, first));
      }
    }
    if (checked.empty()) options_.fail_missing("train_dataloader");
    conclude();
  }

 private:
  // One failure should not hide the next.
  void attempt(const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;
      if (std::ranges::count(failures_, error.what()) > 0) return;
      failures_.emplace_back(error.what());
      say(fmt::format("Fails: {}\n\n", printable_message(error.what())));
    }
  }

  // Makes the checks that a run makes while it is built, without the warnings, which would repeat
  // the report.
  void build_run() {
    require_training_components(config_, host_.registry);
    Log silent;
    const Host quiet{host_.registry, host_.process, host_.group, silent, host_.progress};
    const Options options(config_);
    const Settings settings(options, quiet);
    Training training(options, settings, quiet, RandomKey(), nullptr);
    attempt([&] { training.initialize(settings, RandomKey(), silent, /*may_download=*/false); });
    model_ = std::move(training.model);
  }

  void check_split(const std::string& split) {
    const std::string key = split + "_dataloader";
    const bool training = split == "train";
    const DataSource source(options_.section(key), {host_.registry, host_.log, class_names_},
                            training ? DataSource::Use::training : DataSource::Use::evaluation,
                            host_.cpus());
    const Dataset& dataset = *source.dataset;
    if (training) class_names_ = dataset.classes().names;
    std::optional<Rehearsal> rehearsal;
    if (model_) rehearsal.emplace(*model_, training, source.batch_size);
    const Survey survey = survey_dataset(dataset, host_.cpus(), host_.log, [&](Sample& sample) {
      if (rehearsal) rehearsal->add(sample);
    });
    fmt::print("{}", describe_split(key, dataset, survey, kClassesPrinted, kProblemsPrinted));
    report_ += describe_split(key, dataset, survey, kAll, kAll);
    has_surveyed_ = true;
    for (std::int64_t number = 0; const auto& [sample, png] : survey.pictures) {
      const std::string name = picture_name(split, number++);
      pictures_[name] = png;
      report_ += fmt::format("  {} shows {}\n", name, printable(sample));
    }
    report_ += "\n";
    attempt([&] {
      check_dataset(model_.get(), key, dataset, host_);
      if (rehearsal) rehearsal->finish(settings_.compute);
    });
    training ? judge_training(survey, dataset) : judge_evaluation(key, survey);
  }

  static const std::string& first_reason(const Survey& survey) {
    return (survey.bad.empty() ? survey.rejected : survey.bad).front().reason;
  }

  void judge_training(const Survey& survey, const Dataset& dataset) const {
    const BadSampleBudget guard(options_.section("guards").section("bad_samples"), dataset.size());
    if (std::ssize(survey.bad) + std::ssize(survey.rejected) == survey.samples) {
      throw InputError("train_dataloader: no sample gets through the pipeline\n{}",
                       first_reason(survey));
    }
    if (std::ssize(survey.bad) <= guard.budget()) return;
    throw InputError(
        "train_dataloader: guards.bad_samples.budget allows {} bad samples, and it has {}\n"
        "Repair the files, or raise the budget. The first is:\n{}",
        guard.budget(), survey.bad.size(), first_reason(survey));
  }

  static void judge_evaluation(const std::string& key, const Survey& survey) {
    if (const std::size_t count = survey.bad.size() + survey.rejected.size(); count > 0) {
      throw InputError(
          "{}: evaluation passes over no sample, and {} cannot be used\n"
          "Repair the files, or remove them from the dataset. The first is:\n{}",
          key, count, first_reason(survey));
    }
  }

  void conclude() {
    if (failures_.empty()) say("Nothing was found that would stop a run.\n");
    // If the config leads to no data, the report of an earlier check stays.
    if (has_surveyed_) write_report();
    std::fflush(stdout);
    if (!failures_.empty()) throw InputError("a run would fail\n{}", fmt::join(failures_, "\n"));
  }

  void write_report() const {
    for (const std::string split : kSplits) {
      for (std::int64_t i = 0; i < kSurveyPictures; ++i)
        fs::remove(folder_ / picture_name(split, i));
    }
    for (const auto& [name, png] : pictures_) OutputFile(folder_ / name).write(png);
    write_file_atomically(folder_ / "report.txt", report_);
    fmt::print("The whole report, and pictures of samples, are in {}\n",
               printable(folder_.string()));
  }

  void say(const std::string& text) {
    fmt::print("{}", text);
    std::fflush(stdout);
    report_ += text;
  }

  static std::string picture_name(const std::string& split, std::int64_t number) {
    return fmt::format("{}_{}.png", split, number + 1);
  }

  const Node& config_;
  const Host& host_;
  Options options_;
  Settings settings_;
  fs::path folder_;
  std::string report_;
  Named<std::string> pictures_;
  bool has_surveyed_ = false;
  std::unique_ptr<Model> model_;
  std::vector<std::string> class_names_;
  std::vector<std::string> failures_;
};

}  // namespace

void check_data(const Node& config, const Host& host) { Checker(config, host).run(); }

}  // namespace keel
