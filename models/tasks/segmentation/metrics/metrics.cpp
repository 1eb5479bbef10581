#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include "models/tasks/segmentation/metrics/mask_metric.h"
#include "models/tasks/segmentation/parts.h"
#include "runtime/core/table.h"
#include "runtime/core/text.h"

namespace keel::segmentation {
namespace {

constexpr int kWhite = 255;

double quotient(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

double f_measure(double precision, double recall, double beta_squared) {
  return (1 + beta_squared) * precision * recall / (beta_squared * precision + recall);
}

at::Tensor brightness_of(const StoredMask& file) {
  return convert_values(file, [&](std::int64_t value) { return file.brightness(value); });
}

// Its guesses are labels. For each class it counts the correct, the predicted and the annotated
// pixels.
class IoUMetric final : public MaskMetric {
 public:
  IoUMetric(const Options& options, const Context& context)
      : MaskMetric(options, context, context.classes.count, 3 * kVoid),
        class_names_(context.classes.names),
        kinds_(options.one_or_many<std::string>("iou_metrics", {"mIoU"})),
        nan_to_num_(options.find<double>("nan_to_num", {-1e9, 1e9})),
        beta_(options.get_or("beta", 1.0, {0, 1e9})) {
    for (const std::string& kind : kinds_) {
      if (kind == "mIoU" || kind == "mDice" || kind == "mFscore") continue;
      options.fail("iou_metrics",
                   fmt::format("cannot have '{}'\nChoose among mIoU, mDice and mFscore.", kind));
    }
    if (class_count() == 0) {
      options.fail({}, "needs to know the classes\nList them in the dataset's metainfo.classes.");
    }
  }

 private:
  at::Tensor guesses(const Fields& predictions) const override {
    return predictions.at(kPredicted);
  }

  // A file numbers the classes as the masks do: from 1 with `reduce_zero_label`, as upstream, or in
  // black and white if the masks are binarized.
  at::Tensor encode(const at::Tensor& guess, const MaskCoding& coding) const override {
    return is_black_and_white(coding) ? guess * kWhite : guess + int{coding.reduces_zero_label()};
  }

  at::Tensor decode(const StoredMask& file, const at::Tensor& truth,
                    const MaskCoding& coding) const override {
    if (is_black_and_white(coding)) return brightness_of(file).gt(kWhite / 2).to(at::kByte);
    if (file.is_lossy) throw InputError("its compression has changed the labels\nSave it as PNG.");
    const std::int64_t first = coding.reduces_zero_label() ? 1 : 0;
    const auto number_of = [&](std::int64_t value) -> std::int64_t {
      return file.kind == StoredMask::Kind::coloured ? file.brightness(value) : value;
    };
    at::Tensor guess = convert_values(file, [&](std::int64_t value) {
      const std::int64_t label = number_of(value) - first;
      return label >= 0 && label < class_count() ? label : kVoid;
    });
    std::int64_t pixel = 0;
    for_each_run(truth, guess, [&](int label, int guessed, std::int64_t length) {
      if (is_scored(label) && guessed == kVoid) {
        throw InputError("the value {} is none of the {} classes\nNumber them from {} to {}{}.",
                         number_of(file.values[pixel]), class_count(), first,
                         first + class_count() - 1,
                         first == 1 ? ", since the dataset has reduce_zero_label" : "");
      }
      pixel += length;
    });
    return guess;
  }

  Counts count(const at::Tensor& truth, const at::Tensor& guess) const override {
    Counts counts(3 * kVoid);
    for_each_run(truth, guess, [&](std::int64_t label, std::int64_t guessed, std::int64_t length) {
      if (!is_scored(label)) return;
      if (guessed == label) counts[3 * label] += length;
      if (guessed < class_count()) counts[3 * guessed + 1] += length;
      counts[3 * label + 2] += length;
    });
    return counts;
  }

  // Each quantity of each class, as a fraction.
  Named<std::vector<double>> by_class(const Counts& sums) const {
    Named<std::vector<double>> columns;
    for (std::int64_t label = 0; label < class_count(); ++label) {
      const std::int64_t right = sums[3 * label];
      const std::int64_t guessed = sums[3 * label + 1];
      const std::int64_t labelled = sums[3 * label + 2];
      const double precision = quotient(right, guessed);
      const double recall = quotient(right, labelled);
      Scalars row;
      for (const std::string& kind : kinds_) {
        if (kind == "mIoU") row["IoU"] = quotient(right, guessed + labelled - right);
        if (kind == "mDice") row["Dice"] = quotient(2 * right, guessed + labelled);
        if (kind == "mFscore") {
          row["Fscore"] = f_measure(precision, recall, beta_ * beta_);
          row["Precision"] = precision;
        }
        row[kind == "mFscore" ? "Recall" : "Acc"] = recall;
      }
      for (const auto& [name, value] : row) columns[name].push_back(filled_in(value));
    }
    return columns;
  }

  double filled_in(double value) const {
    return std::isnan(value) ? nan_to_num_.value_or(value) : value;
  }

  static double percent(double fraction) { return std::nearbyint(fraction * 1e4) / 100; }

  Scalars summarize(const Counts& sums) const override {
    std::int64_t right = 0;
    std::int64_t labelled = 0;
    for (std::int64_t label = 0; label < class_count(); ++label) {
      right += sums[3 * label];
      labelled += sums[3 * label + 2];
    }
    Scalars means;
    for (auto& [name, values] : by_class(sums)) {
      std::erase_if(values, [](double value) { return std::isnan(value); });
      means["m" + name] =
          percent(std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
    }
    means["aAcc"] = percent(filled_in(quotient(right, labelled)));
    return means;
  }

  void describe(const Counts& sums, Log& log) const override {
    std::vector<std::vector<std::string>> rows{{"Class"}};
    for (std::int64_t label = 0; label < class_count(); ++label) {
      rows.push_back({label < std::ssize(class_names_) ? printable(class_names_[label])
                                                       : std::to_string(label)});
    }
    for (const auto& [name, values] : by_class(sums)) {
      rows[0].push_back(name);
      for (std::size_t row = 1; const double value : values) {
        rows[row++].push_back(format_score(percent(value), 2));
      }
    }
    show({"By class", rows}, log);
  }

  std::vector<std::string> class_names_;
  std::vector<std::string> kinds_;
  std::optional<double> nan_to_num_;
  double beta_;
};

// The maximum F-measure and the mean absolute error, by the conventions of PySODMetrics. Its
// guesses are the foreground's probability in 256 levels. An image counts its F-measure at each
// threshold, then its error, then 1, all in fixed point.
class SaliencyMetric final : public MaskMetric {
 public:
  SaliencyMetric(const Options& options, const Context& context)
      : MaskMetric(options, context, 2, kImages + 1),
        beta_squared_(options.get_or("beta_squared", 0.3, {0, 1e9})),
        stretches_(options.get_or("normalize", true)) {
    if (context.classes.count != 0 && context.classes.count != 2) {
      options.fail({}, fmt::format("is for a background and a foreground, and there are {} "
                                   "classes\nUse IoUMetric.",
                                   context.classes.count));
    }
  }

 private:
  static constexpr int kLevels = kWhite + 1;
  static constexpr int kError = kLevels;
  static constexpr int kImages = kLevels + 1;
  static constexpr double kOne = 1LL << 32U;

  /// Pixel counts by level, for the background and for the foreground.
  using Histograms = std::array<std::array<std::int64_t, kLevels>, 2>;

  at::Tensor guesses(const Fields& predictions) const override {
    return predictions.at(kForeground).nan_to_num().mul_(kWhite).round_().to(at::kByte);
  }

  at::Tensor encode(const at::Tensor& guess, const MaskCoding& /*coding*/) const override {
    return guess;
  }

  at::Tensor decode(const StoredMask& file, const at::Tensor& /*truth*/,
                    const MaskCoding& /*coding*/) const override {
    return brightness_of(file);
  }

  Counts count(const at::Tensor& truth, const at::Tensor& guess) const override {
    Histograms areas{};
    int darkest = kWhite;
    int brightest = 0;
    for_each_run(truth, guess, [&](int label, int level, std::int64_t length) {
      if (!is_scored(label)) return;
      areas[label][level] += length;
      darkest = std::min(darkest, level);
      brightest = std::max(brightest, level);
    });
    if (darkest > brightest) return Counts(kImages + 1);  // Every pixel is ignored.

    const bool stretched = stretches_ && darkest < brightest;
    const double low = stretched ? quotient(darkest, kWhite) : 0;
    const double high = stretched ? quotient(brightest, kWhite) : 1;
    Histograms binned{};
    double error = 0;
    std::int64_t pixels = 0;
    for (int level = darkest; level <= brightest; ++level) {
      const double value = (quotient(level, kWhite) - low) / (high - low);
      for (const int label : {0, 1}) {
        binned[label][static_cast<int>(value * kWhite)] += areas[label][level];
        error += std::abs(value - label) * static_cast<double>(areas[label][level]);
        pixels += areas[label][level];
      }
    }
    Counts counts = f_curve(binned);
    counts.push_back(std::llround(error / static_cast<double>(pixels) * kOne));
    counts.push_back(std::llround(kOne));
    return counts;
  }

  Counts f_curve(Histograms areas) const {
    for (auto& area : areas) std::partial_sum(area.rbegin(), area.rend(), area.rbegin());
    const auto& [wrong, right] = areas;  // The pixels at each threshold or above.
    Counts curve(kLevels);
    for (int threshold = 0; threshold < kLevels && right[threshold] > 0; ++threshold) {
      const double precision = quotient(right[threshold], right[threshold] + wrong[threshold]);
      const double recall = quotient(right[threshold], right[0]);
      curve[threshold] = std::llround(f_measure(precision, recall, beta_squared_) * kOne);
    }
    return curve;
  }

  Scalars summarize(const Counts& sums) const override {
    return {
        {"maxF", quotient(*std::max_element(sums.begin(), sums.begin() + kLevels), sums[kImages])},
        {"MAE", quotient(sums[kError], sums[kImages])}};
  }

  double beta_squared_;
  bool stretches_;
};

}  // namespace

void register_metrics(Registry& registry) {
  registry.add<Metric, IoUMetric>("mmseg.IoUMetric");
  registry.add<Metric, SaliencyMetric>("mmseg.SaliencyMetric");
}

}  // namespace keel::segmentation
