#include <algorithm>

#include "models/tasks/detection/metrics/box_metric.h"
#include "models/tasks/detection/metrics/coco_scores.h"
#include "models/tasks/detection/metrics/parts.h"
#include "runtime/core/table.h"
#include "runtime/core/text.h"

namespace keel::detection {
namespace {

using Area = CocoScores::Area;
using Limits = decltype(CocoRules::limits);
using Query = CocoScores::Query;

constexpr auto kPrecision = CocoScores::Quantity::precision;
constexpr auto kRecall = CocoScores::Quantity::recall;
constexpr Limits kMmdetLimits{100, 300, 1000};
constexpr Limits kCocoLimits{1, 10, 100};
constexpr std::size_t kPrecisions = 6;

// COCO's twelve numbers: six precisions, then six recalls.
Named<Query> summary(const Limits& limits) {
  // pycocotools computes mAP at 100 detections, whatever the greatest limit is.
  const std::size_t usual =
      std::min<std::size_t>(std::ranges::find(limits, 100) - limits.begin(), 2);
  Named<Query> items{{"mAP", {kPrecision, Area::all, usual}},
                     {"mAP_50", {.quantity = kPrecision, .threshold = 0.5}},
                     {"mAP_75", {.quantity = kPrecision, .threshold = 0.75}},
                     {"mAP_s", {kPrecision, Area::small}},
                     {"mAP_m", {kPrecision, Area::medium}},
                     {"mAP_l", {kPrecision, Area::large}}};
  for (std::size_t i = 0; i < limits.size(); ++i) {
    items[fmt::format("AR@{}", limits[i])] = {kRecall, Area::all, i};
  }
  items[fmt::format("AR_s@{}", limits.back())] = {kRecall, Area::small};
  items[fmt::format("AR_m@{}", limits.back())] = {kRecall, Area::medium};
  items[fmt::format("AR_l@{}", limits.back())] = {kRecall, Area::large};
  return items;
}

std::vector<double> read_thresholds(const Options& options) {
  // The thresholds match NumPy's linspace to the last bit, since an IoU may equal one of them.
  std::vector<double> usual(10, 0.95);
  for (int i = 0; i < 9; ++i) usual[i] = i * ((0.95 - 0.5) / 9) + 0.5;
  auto thresholds = options.one_or_many<double>("iou_thrs", usual, kFraction);
  if (thresholds.empty() || thresholds.size() > 100) {
    options.fail("iou_thrs", "must list from 1 to 100 thresholds");
  }
  return thresholds;
}

std::optional<Limits> read_limits(const Options& options) {
  if (!options.has("proposal_nums")) return std::nullopt;
  auto given = options.tuple<std::int64_t>("proposal_nums", {0, 0, 0}, kCount);
  std::ranges::sort(given);
  if (std::ranges::adjacent_find(given) != given.end()) {
    options.fail("proposal_nums", "must be three different numbers");
  }
  return Limits{given[0], given[1], given[2]};
}

class CocoMetric final : public BoxMetric {
 public:
  CocoMetric(const Options& options, const Context& context)
      : BoxMetric(options, context, "coco", options.find<std::string>("ann_file"),
                  read_mask_use(options)),
        thresholds_(read_thresholds(options)),
        limits_(read_limits(options)),
        items_(options.find<std::vector<std::string>>("metric_items")),
        kinds_(options.one_or_many<std::string>("metric", {"bbox"})),
        classwise_(options.get_or("classwise", false)),
        format_only_(options.get_or("format_only", false)),
        has_own_file_(options.has("ann_file")),
        outfile_prefix_(options.find<std::string>("outfile_prefix")) {
    if (kinds_.empty()) options.fail("metric", "is empty");
    for (const std::string& kind : kinds_) {
      if (kind == "bbox" || kind == "segm" || kind == "proposal") continue;
      options.fail("metric", fmt::format("cannot be '{}'\nChoose bbox, segm or proposal.", kind));
    }
    const std::vector<std::string> known = summary(limits_.value_or(kMmdetLimits)).names();
    for (const std::string& item : items_.value_or(std::vector<std::string>{})) {
      if (std::ranges::count(known, item) > 0) continue;
      options.fail("metric_items",
                   fmt::format("cannot have '{}'\nWith these proposal_nums there are: {}", item,
                               fmt::join(known, ", ")));
    }
    if (format_only_ && !outfile_prefix_) options.fail("format_only", "needs an outfile_prefix");
    if (!format_only_ && truth().objects().empty()) {
      options.fail({},
                   "has no objects to score against\nFor images without annotations, set "
                   "format_only and outfile_prefix.");
    }
    options.inapplicable({"use_mp_eval", "sort_categories"});
    options.supports_only("backend_args", "null");
    options.supports_only("file_client_args", "null");
  }

  std::vector<std::string> names() const override {
    if (format_only_) return {};
    Scalars all;
    for (const std::string& kind : kinds_) {
      for (const auto& [name, query] :
           reported(kind, limits_.value_or(kMmdetLimits), Extent::usual))
        all[name] = 0;
    }
    return all.names();
  }

  Scalars compute(ProcessGroup& group) override {
    const std::vector<Detection> detections = gather(group);
    if (outfile_prefix_ && group.is_leader()) save(detections);
    if (format_only_) return {};
    return evaluate(detections, kinds_, limits_.value_or(kMmdetLimits), Extent::usual);
  }

  Scalars score_file(const fs::path& predictions) override {
    if (truth().objects().empty()) {
      throw InputError("{}: the annotations have no objects to score it against",
                       predictions.string());
    }
    const std::vector<Detection> detections = truth().read_results(predictions, log());
    std::vector<std::string> kinds = kinds_;
    if (const auto bare = std::ranges::count(detections, nullptr, &Detection::mask);
        bare > 0 && std::erase(kinds, "segm") > 0) {
      if (kinds.empty() || bare < std::ssize(detections)) {
        throw InputError(
            "{}: {} of its {} detections have no segmentation, which the metric segm needs",
            predictions.string(), bare, detections.size());
      }
      log().info("{} has no masks, so segm is left out", predictions.string());
    }
    return evaluate(detections, kinds, limits_.value_or(items_ ? kMmdetLimits : kCocoLimits),
                    Extent::all_twelve);
  }

 private:
  /// What is reported if `metric_items` does not say.
  enum class Extent : std::uint8_t { usual, all_twelve };

  static MaskUse read_mask_use(const Options& options) {
    const bool is_named =
        std::ranges::count(options.one_or_many<std::string>("metric"), "segm") > 0;
    if (is_named && !options.get_or("format_only", false)) return MaskUse::scored;
    return options.has("outfile_prefix") ? MaskUse::kept : MaskUse::dropped;
  }

  // As upstream, a class's precision is that of the last kind that has one.
  Named<Query> reported(const std::string& kind, const Limits& limits, Extent extent) const {
    const bool has_classes = kind != "proposal";
    const Named<Query> twelve = summary(limits);
    Named<Query> queries;
    for (const std::string& item : items_.value_or(twelve.names())) {
      const Query& query = twelve.at(item);
      const bool is_usual = query.quantity == (has_classes ? kPrecision : kRecall);
      if (!items_ && extent == Extent::usual && !is_usual) continue;
      queries[full_name(has_classes ? fmt::format("{}_{}", kind, item) : item)] = query;
    }
    for (std::size_t label = 0; has_classes && classwise_ && label < class_count(); ++label) {
      queries[full_name(truth().class_names()[label] + "_precision")] = {.quantity = kPrecision,
                                                                         .label = label};
    }
    return queries;
  }

  Scalars evaluate(const std::vector<Detection>& detections, const std::vector<std::string>& kinds,
                   const Limits& limits, Extent extent) const {
    if (detections.empty()) log().warn("There are no detections to score");
    Scalars values;
    for (const std::string& kind : kinds) {
      const std::vector<Object> objects =
          kind == "segm" ? truth().masked_objects() : truth().objects();
      const CocoScores scores(kind == "proposal"
                                  ? as_one_class(objects, detections)
                                  : split_by_class(objects, detections, class_count()),
                              {thresholds_, limits, kind == "segm"});
      log_summary(kind, scores, limits, detections.size());
      if (classwise_ && kind != "proposal") log_classes(kind, scores, limits);
      for (const auto& [name, query] : reported(kind, limits, extent)) {
        values[name] = scores.mean(query);
      }
    }
    return values;
  }

  // Sorting by class first settles ties as pycocotools does.
  static std::vector<ClassBoxes> as_one_class(std::vector<Object> objects,
                                              std::vector<Detection> detections) {
    std::ranges::stable_sort(objects, {}, &Object::label);
    std::ranges::stable_sort(detections, {}, &Detection::label);
    for (Object& object : objects) object.label = 0;
    for (Detection& detection : detections) detection.label = 0;
    return split_by_class(objects, detections, 1);
  }

  void log_summary(const std::string& kind, const CocoScores& scores, const Limits& limits,
                   std::size_t detections) const {
    std::vector<std::vector<std::string>> rows(4);
    std::size_t item = 0;
    for (const auto& [name, query] : summary(limits)) {
      const std::size_t row = item++ < kPrecisions ? 0 : 2;
      rows[row].push_back(name);
      rows[row + 1].push_back(format_score(scores.mean(query)));
    }
    log().info("COCO {}: {} detections for {} objects in {} images{}", kind, detections,
               truth().objects().size(), truth().images().size(), Table{"", rows}.text());
  }

  void log_classes(const std::string& kind, const CocoScores& scores, const Limits& limits) const {
    const Named<Query> twelve = summary(limits);
    const std::ranges::subrange columns(twelve.begin(), std::next(twelve.begin(), kPrecisions));
    std::vector<std::vector<std::string>> rows{{"class"}};
    for (const auto& [name, query] : columns) rows[0].push_back(name);
    for (std::size_t label = 0; label < class_count(); ++label) {
      auto& row = rows.emplace_back(1, truth().class_names()[label]);
      for (const auto& [name, query] : columns) {
        row.push_back(format_score(scores.mean({.quantity = kPrecision,
                                                .area = query.area,
                                                .threshold = query.threshold,
                                                .label = label})));
      }
    }
    show({kind == "segm" ? "Masks by class" : "By class", rows}, log());
  }

  void save(const std::vector<Detection>& detections) const {
    const std::string stem = expand_home(*outfile_prefix_);
    std::error_code left_to_the_write;
    fs::create_directories(fs::path(stem).parent_path(), left_to_the_write);
    write_file_atomically(stem + ".bbox.json",
                          truth().format_results(detections, /*with_masks=*/false));
    if (!detections.empty() && detections.front().mask) {
      write_file_atomically(stem + ".segm.json",
                            truth().format_results(detections, /*with_masks=*/true));
      log().info("The masks are in {}.segm.json", stem);
    }
    if (!has_own_file_) write_file_atomically(stem + ".gt.json", truth().format());
    log().info("The detections are in {}.bbox.json", stem);
  }

  std::size_t class_count() const { return truth().class_names().size(); }

  std::vector<double> thresholds_;
  std::optional<Limits> limits_;
  std::optional<std::vector<std::string>> items_;
  std::vector<std::string> kinds_;
  bool classwise_;
  bool format_only_;
  bool has_own_file_;
  std::optional<std::string> outfile_prefix_;
};

}  // namespace

void register_coco_metric(Registry& registry) {
  registry.add<Metric, CocoMetric>("mmdet.CocoMetric");
}

}  // namespace keel::detection
