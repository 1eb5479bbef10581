#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "launch/commands.h"
#include "launch/starter.h"
#include "runtime/config/load.h"
#include "runtime/core/text.h"
#include "runtime/data/survey_report.h"
#include "runtime/device/compute.h"

namespace keel {
namespace {

constexpr double kValidationShare = 0.2;
constexpr std::int64_t kMeasuredSamples = 200;

DataLayout choose_layout(const DataFolder& folder, const std::string& wanted) {
  std::vector<DataLayout> layouts = find_layouts(folder);
  if (!wanted.empty())
    std::erase_if(layouts, [&](const DataLayout& layout) { return layout.name != wanted; });
  if (layouts.size() > 1) std::erase_if(layouts, std::mem_fn(&DataLayout::is_a_guess));
  if (layouts.size() == 1) return layouts.front();
  if (layouts.empty()) {
    throw InputError(
        "{}: has images, and no labels {}\nKeel looks for a folder for each class, COCO's JSON, "
        "YOLO's text files, "
        "Pascal VOC's XML, or masks with the names of their images.",
        folder.root().string(),
        wanted.empty() ? "that Keel recognises" : "in the layout " + wanted);
  }
  std::string choices;
  for (const DataLayout& layout : layouts)
    choices += fmt::format("\n--layout {}, as in {}", layout.name, layout.evidence.string());
  throw InputError("{}: its labels are there in {} layouts, which may differ\nChoose one:{}",
                   folder.root().string(), layouts.size(), choices);
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(std::lround(share * static_cast<double>(values.size() - 1)));
}

// Of the first seeds, the one whose parts have the most classes, and then are nearest their shares.
Holdout choose_holdout(const Dataset& all, Holdout holdout) {
  std::vector<std::pair<double, std::int64_t>> faults;
  for (holdout.seed = 0; holdout.seed < (all.size() < 5000 ? 64 : 1); ++holdout.seed) {
    std::array<double, 3> counts{};
    std::set<std::pair<Holdout::Part, std::int64_t>> present;
    for (std::int64_t i = 0; i < all.size(); ++i) {
      const Holdout::Part part = holdout.part_of(all.name(i));
      ++counts.at(static_cast<std::size_t>(part));
      present.emplace(part, kAbsentClass);
      for (const std::int64_t label : all.categories(i)) present.emplace(part, label);
    }
    const auto size = static_cast<double>(all.size());
    const double gap = std::abs(counts[1] / size - holdout.val_share) +
                       std::abs(counts[2] / size - holdout.test_share);
    faults.emplace_back(gap - static_cast<double>(present.size()), holdout.seed);
  }
  holdout.seed = std::ranges::min(faults).second;
  return holdout;
}

class Initializer {
 public:
  Initializer(const Arguments& arguments, const Host& host) : arguments_(arguments), host_(host) {}

  Starter run() {
    const DataFolder folder(arguments_.subject);
    const DataLayout layout = choose_layout(folder, arguments_.layout);
    Node settings{Node::Map{}};
    apply_overrides(settings, arguments_.overrides);
    starter_ = {folder.root(),
                blame(folder.root().string(), [&] { return layout.read(host_.log); }),
                !choose_device(Options(settings).section("runtime"), 0, silent_).is_cpu()};
    if (arguments_.wants_boxes_only) {
      if (starter_.data.recipe == "instances") starter_.data.recipe = "detection";
      if (starter_.data.recipe != "detection")
        throw InputError("--boxes-only is for objects, and {} has none", folder.root().string());
    }
    settle_splits();
    const std::unique_ptr<Dataset> training = open("train");
    const Survey survey = measure(*training);
    choose_variables(survey, training->size());
    tell(layout, *training, survey);
    return starter_;
  }

 private:
  std::unique_ptr<Dataset> open(const std::string& split,
                                const std::vector<std::string>& classes = {}) {
    const Options config(drafts_.emplace_back(starter_.settings()));
    config.set_scope(config.get<std::string>("default_scope"));
    return build_dataset(config.section(split + "_dataloader").section("dataset"),
                         {host_.registry, silent_, classes});
  }

  void settle_splits() {
    const std::unique_ptr<Dataset> all = open("train");
    Named<Json>& splits = starter_.data.splits;
    try {
      if (splits.contains("test")) open("test", all->classes().names);
    } catch (const InputError& error) {
      host_.log.warn("the test set is left out: {}", error.what());
      splits.erase("test");
    }
    if (arguments_.test_share > 0 && splits.contains("test"))
      throw InputError("--test-share: {} has a test set", starter_.root.string());
    const Holdout wanted{splits.contains("val") ? 0 : kValidationShare, arguments_.test_share};
    if (wanted.val_share + wanted.test_share > 0) starter_.holdout = choose_holdout(*all, wanted);
  }

  // It counts the classes of all samples, and measures some.
  static Survey measure(const Dataset& dataset) {
    Survey survey{.samples = dataset.size(), .classes = count_classes(dataset)};
    const std::int64_t count = std::min(dataset.size(), kMeasuredSamples);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t index = i * dataset.size() / count;
      try {
        survey.count_values(dataset.count_values(index));
        for (const auto& [name, values] :
             dataset.measure(index, dataset.load(index, RandomKey(index)))) {
          if (name.find("input") == std::string::npos)
            std::ranges::copy(values, std::back_inserter(survey.sizes[name]));
        }
      } catch (const Error& error) {
        survey.bad.push_back({dataset.name(index), error.what()});
      }
    }
    if (!survey.sizes.contains("image width"))
      throw InputError("no image can be loaded\n{}", survey.bad.at(0).reason);
    for (auto& [name, values] : survey.sizes) std::ranges::sort(values);
    return survey;
  }

  void choose_variables(const Survey& survey, std::int64_t samples) {
    const Node tree = load_config(starter_.base());
    const Options recipe(tree);
    const Options limits = recipe.section("_limits");
    const auto within = [&](const char* key, double value) {
      const auto range = limits.get<std::vector<double>>(key);
      return std::clamp(value, range.at(0), range.at(1));
    };
    Json& variables = starter_.data.variables;
    variables["epochs"] = std::lround(
        within("epochs", limits.get<double>("samples_seen") / static_cast<double>(samples)));
    if (arguments_.starts_from_scratch) {
      variables["weights"] = nullptr;
      variables["epochs"] = variables["epochs"].get<std::int64_t>() *
                            limits.get<std::int64_t>("times_as_long_from_scratch");
    }
    if (!recipe.has("scale")) return;

    const auto [short_side, long_side] =
        std::minmax({quantile(survey.sizes.at("image width"), 0.5),
                     quantile(survey.sizes.at("image height"), 0.5)});
    double wanted = long_side;
    if (survey.sizes.contains("box width")) {
      const double small = std::sqrt(quantile(survey.sizes.at("box width"), 0.05) *
                                     quantile(survey.sizes.at("box height"), 0.05));
      wanted *= std::min(limits.get<double>("object_side") / small, 1.0);
      if (2 * within("long_side", wanted) < wanted) {
        host_.log.warn(
            "the smallest objects will have a side of about {:.0f} pixels, which is too "
            "little\nRaise `scale`, or cut the images into tiles.",
            small * within("long_side", wanted) / long_side);
      }
    }
    const auto rounded = [](double side) { return 32 * std::max(std::lround(side / 32), 1L); };
    const std::int64_t longer = rounded(within("long_side", wanted));
    const std::int64_t shorter = rounded(static_cast<double>(longer) * short_side / long_side);
    variables["scale"] = {longer, shorter};
    if (recipe.has("crop"))
      variables["crop"] = {rounded(0.85 * static_cast<double>(shorter)),
                           rounded(0.85 * static_cast<double>(shorter))};
  }

  void tell(const DataLayout& layout, const Dataset& training, const Survey& survey) {
    const Classes classes = training.classes();
    std::vector<std::string> counts{fmt::format("{} images to train on", training.size())};
    for (const auto& [split, use] : {std::pair{"val", "validate"}, {"test", "test"}}) {
      if (starter_.settings().find(fmt::format("{}_dataloader.dataset", split)))
        counts.push_back(fmt::format("{} to {} on", open(split, classes.names)->size(), use));
    }
    starter_.remarks = {
        fmt::format(
            "A model for {}, for a {}. The data is in the layout '{}'.",
            starter_.data.recipe == "instances" ? "instance segmentation" : starter_.data.recipe,
            starter_.is_for_gpu ? "GPU" : "CPU", layout.name),
        fmt::format("{}.", fmt::join(counts, ", ")),
        fmt::format("{} {}: {}.", classes.count, classes.count == 1 ? "class" : "classes",
                    abridged(classes.names, 8))};
    std::vector<std::string> lines = starter_.remarks;
    lines.emplace_back();
    if (training.size() > kMeasuredSamples)
      lines.push_back(fmt::format("Sizes and pixels are those of {} images.", kMeasuredSamples));
    std::ranges::move(tabulate(survey, classes, 20), std::back_inserter(lines));
    for (const std::string& line : lines) fmt::print("{}\n", printable(line));
    if (const std::size_t flaws = training.problems().size() + survey.bad.size(); flaws > 0) {
      fmt::print("\nThe training set has at least {} flaws, which `trainer check` lists.\n", flaws);
    }
  }

  const Arguments& arguments_;
  const Host& host_;
  Log silent_;
  Starter starter_;
  /// A config must outlive what is built from it.
  std::list<Node> drafts_;
};

}  // namespace

void write_starter(const Arguments& arguments, const Host& host) {
  const fs::path out = arguments.out;
  if (out.extension() != ".yaml" && out.extension() != ".yml")
    throw InputError("--out {}: the name must end in .yaml", out.string());
  require_free_name(out, arguments.force);
  const Starter starter = Initializer(arguments, host).run();
  fs::create_directories(fs::absolute(out).parent_path());
  write_file_atomically(out, starter.text());
  fmt::print(
      "\nWrote {}. Next:\n  trainer --config {}\n  trainer export --checkpoint {} --out "
      "model.onnx\n",
      printable(out.string()), shell_quoted(out.string()),
      shell_quoted(fmt::format("work_dirs/{}", out.stem().string())));
}

}  // namespace keel
