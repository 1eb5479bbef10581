#include "models/tasks/detection3d/metrics/kitti_report.h"

#include <cmath>

#include <ATen/ATen.h>

#include "runtime/core/table.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

constexpr std::array kLevels{11, 40};

double least_overlap(const std::string& class_name, View view, bool strict) {
  const std::string name = lower_case(class_name);
  const bool is_large = name == "car" || name == "van" || name == "truck" || name == "tram";
  if (strict || view == View::image) return is_large ? 0.7 : 0.5;
  return is_large ? 0.5 : 0.25;
}

double mean_of_defined(const std::vector<double>& values) {
  return at::tensor(values).nanmean().item<double>();
}

class Reporter {
 public:
  Reporter(const std::vector<Frame>& frames, const std::vector<std::vector<Label>>& detections,
           const Region& range) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      frames_.emplace_back(frames[i].labels, detections[i]);
      in_range_.push_back(range.holds(frames[i].boxes_of(frames[i].labels)));
    }
    const auto has_alpha = [](const Label& label) { return label.alpha != -10; };
    knows_alpha_ =
        std::ranges::any_of(
            frames,
            [&](const Frame& frame) { return std::ranges::any_of(frame.labels, has_alpha); }) &&
        std::ranges::all_of(
            detections, [&](const auto& found) { return std::ranges::all_of(found, has_alpha); });
  }

  void add_class(const std::string& name, bool strict) {
    const Named<View> views{{"3D", View::space}, {"BEV", View::above}, {"2D", View::image}};
    for (const auto& [title, view] : views) {
      const double overlap = least_overlap(name, view, strict);
      std::vector<Averages> precisions;
      std::vector<Averages> orientations;
      for (const Difficulty& difficulty : kDifficulties) {
        const Answer answer = average_precision(frames_, {name, view, overlap, difficulty});
        precisions.push_back(answer.precision);
        orientations.push_back(knows_alpha_ ? answer.orientation : Averages{NAN, NAN});
      }
      add_row({name, title, overlap, strict, strict || view != View::image}, precisions);
      if (view == View::image && strict) add_row({name, "AOS", overlap, true, true}, orientations);
    }
    scores_[fmt::format("{}_BEV_recall_{}", name, strict ? "strict" : "loose")] =
        recall(name, least_overlap(name, View::above, strict));
  }

  KittiReport finish() const {
    Scalars all{{"Overall_3D_AP40_moderate", 0}};
    for (const auto& [name, values] : by_class_) all["Overall_" + name] = mean_of_defined(values);
    for (const auto& [name, value] : scores_) all[name] = value;
    return {all, rows_};
  }

 private:
  struct Heading {
    std::string class_name;
    std::string view;
    double overlap;
    bool strict;
    bool is_shown;
  };

  void add_row(const Heading& heading, const std::vector<Averages>& by_difficulty) {
    std::vector row{heading.class_name + " " + heading.view, format_score(heading.overlap, 2)};
    for (std::size_t levels = 0; levels < kLevels.size(); ++levels) {
      for (std::size_t i = 0; i < kDifficulties.size(); ++i) {
        const double value = by_difficulty[i][levels];
        const auto name =
            fmt::format("{}_AP{}_{}", heading.view, kLevels[levels], kDifficulties[i].name);
        scores_[fmt::format("{}_{}_{}", heading.class_name, name,
                            heading.strict ? "strict" : "loose")] = value;
        if (heading.strict) by_class_[name].push_back(value);
        row.push_back(format_score(value, 2));
      }
    }
    if (heading.is_shown) rows_.push_back(row);
  }

  // The percentage of the class's objects, of any difficulty, that one of its detections overlaps.
  double recall(const std::string& name, double overlap) const {
    std::vector<double> found;
    for (std::size_t i = 0; const Comparison& frame : frames_) {
      const auto in_range = in_range_[i++].accessor<bool, 1>();
      for (std::int64_t o = 0; o < in_range.size(0); ++o) {
        if (!in_range[o] || frame.objects()[o].name != name) continue;
        double& share = found.emplace_back(0);
        for (std::size_t d = 0; d < frame.detections().size(); ++d) {
          if (frame.detections()[d].name == name && frame.overlap(o, d, View::above) > overlap)
            share = 100;
        }
      }
    }
    return mean_of_defined(found);
  }

  std::vector<Comparison> frames_;
  std::vector<at::Tensor> in_range_;
  bool knows_alpha_;
  Scalars scores_;
  Named<std::vector<double>> by_class_;
  std::vector<std::vector<std::string>> rows_{
      {"", "IoU", "AP11 easy", "moderate", "hard", "AP40 easy", "moderate", "hard"}};
};

}  // namespace

KittiReport report_on(const std::vector<Frame>& frames,
                      const std::vector<std::vector<Label>>& detections,
                      const std::vector<std::string>& class_names, const Region& range) {
  Reporter reporter(frames, detections, range);
  for (const std::string& name : class_names) {
    for (const bool strict : {true, false}) reporter.add_class(name, strict);
  }
  return reporter.finish();
}

}  // namespace keel::detection3d
