#include <map>

#include <ATen/ATen.h>

#include "models/data/pickle_file.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/metrics/kitti_report.h"
#include "models/tasks/detection3d/parts.h"
#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::detection3d {
namespace {

constexpr const char* kResults = "pred_instances_3d";
// A box, its score and its class.
constexpr std::int64_t kRowWidth = 9;

class KittiMetric final : public Metric {
 public:
  KittiMetric(const Options& options, const Context& context)
      : log_(context.log),
        prefix_(read_metric_prefix(options, "Kitti metric") + kResults + "/KITTI/"),
        class_names_(context.classes.names),
        format_only_(options.get_or("format_only", false)),
        submission_(options.find<std::string>("submission_prefix")) {
    if (options.one_or_many<std::string>("metric", {"bbox"}) != std::vector<std::string>{"bbox"}) {
      options.fail("metric", "must be bbox");
    }
    options.supports_only("pklfile_prefix", "null");
    options.supports_only("backend_args", "null");
    options.inapplicable({"collect_device"});
    if (options.has("pcd_limit_range")) range_ = Region::read(options, "pcd_limit_range");
    if (format_only_ && !submission_) options.fail("format_only", "needs a submission_prefix");
    if (class_names_.empty()) class_names_ = {"Pedestrian", "Cyclist", "Car"};
    find_frames(options, context.dataset);
    for (const Frame& frame : frames_) {
      if (frame.is_labelled || format_only_) continue;
      options.fail({},
                   fmt::format("cannot score frame {}, which has no labels\nSet format_only and "
                               "submission_prefix to write the results instead.",
                               frame.id));
    }
  }

  std::vector<std::string> names() const override {
    return format_only_ ? std::vector<std::string>()
                        : named(report_on({}, {}, class_names_, range_)).names();
  }

  void clear() override { found_ = Json::object(); }

  void process(const Batch& batch, const Fields& predictions) override {
    const auto column = [&](const char* name) {
      return predictions.at(name).to(at::kDouble).unsqueeze(2);
    };
    const at::Tensor all = at::cat(
        {predictions.at(kFoundBoxes).to(at::kDouble), column(kFoundScores), column(kFoundLabels)},
        2);
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const at::Tensor labels = predictions.at(kFoundLabels)[i];
      // A model may have more classes than the data.
      const at::Tensor kept =
          labels.ge(0) & labels.lt(std::ssize(class_names_)) & range_.holds(all[i]);
      const at::Tensor rows = all[i].index({kept}).contiguous();
      found_[std::to_string(places_.at(FrameRecord::of(batch.records[i]).frame->id))] =
          std::vector(rows.const_data_ptr<double>(), rows.const_data_ptr<double>() + rows.numel());
    }
  }

  void process_saved(const SavedPrediction& saved) override {
    const auto [boxes, scores, labels] = saved.detections(7).first;
    process(saved.batch(), {{kFoundBoxes, boxes}, {kFoundScores, scores}, {kFoundLabels, labels}});
  }

  Scalars compute(ProcessGroup& group) override {
    std::vector<std::vector<Label>> detections(frames_.size());
    for (const Json& share : group.gather(found_)) {
      for (const auto& [place, numbers] : share.items()) {
        const std::size_t i = std::stoul(place);
        detections.at(i) = describe(frames_.at(i), numbers.get<std::vector<double>>());
      }
    }
    if (submission_ && group.is_leader()) save(detections);
    return format_only_ ? Scalars() : evaluate(detections);
  }

  Scalars score_file(const fs::path& folder) override {
    if (!fs::is_directory(folder) || format_only_) {
      throw InputError("{}: KittiMetric scores a folder with a result file for each frame{}",
                       folder.string(), format_only_ ? ", and only without format_only" : "");
    }
    std::vector<std::vector<Label>> detections;
    detections.reserve(frames_.size());
    for (const Frame& frame : frames_)
      detections.push_back(read_labels(folder / (frame.id + ".txt"), true));
    return evaluate(detections);
  }

 private:
  // The dataset says which frames are scored. An `ann_file` must have them all, and if it is a
  // pickle, its labels are the ones that count.
  void find_frames(const Options& options, const Dataset* dataset) {
    const fs::path file = expand_home(options.get_or<std::string>("ann_file", ""));
    const auto camera = options.get_or<std::string>("default_cam_key", "CAM2");
    std::map<std::string, std::optional<Frame>> listed;
    if (PickleFile::seems_one(file)) {
      const Infos infos = read_infos(file, camera);
      for (const Frame& frame : infos.frames) {
        listed[frame.id] = frame;
        if (!dataset) add_frame(frame);
      }
    } else if (!file.empty()) {
      for (const std::string& id : read_frame_ids(file)) listed[id];
    }
    std::map<std::string, std::string> paths;
    for (std::int64_t i = 0; dataset && i < dataset->size(); ++i) {
      const Frame& own =
          *blame(options.where(), [&] { return FrameRecord::of(dataset->record(i)); }).frame;
      if (!file.empty() && !listed.contains(own.id)) {
        options.fail("ann_file",
                     fmt::format("lacks the dataset's frame {}\nIt may be left out.", own.id));
      }
      if (const std::string& first = paths.emplace(own.id, own.cloud_path).first->second;
          first != own.cloud_path) {
        options.fail({}, fmt::format("cannot tell {} from {}, since results go by a frame's id",
                                     first, own.cloud_path));
      }
      add_frame(listed[own.id].value_or(own));
    }
    if (frames_.empty())
      options.fail({}, "needs a dataset that can be read, or an info pickle as its ann_file");
  }

  void add_frame(const Frame& frame) {
    if (places_.emplace(frame.id, frames_.size()).second) frames_.push_back(frame);
  }

  // Turns detections into result-file labels, without those that the camera cannot see.
  std::vector<Label> describe(const Frame& frame, const std::vector<double>& numbers) const {
    const at::Tensor rows = at::tensor(numbers).view({std::ssize(numbers) / kRowWidth, kRowWidth});
    std::vector<Label> labels = frame.labels_of(rows.narrow(1, 0, 7));
    for (std::size_t i = 0; i < labels.size(); ++i) {
      labels[i].score = numbers[i * kRowWidth + 7];
      labels[i].name = class_names_.at(std::lround(numbers[i * kRowWidth + 8]));
    }
    std::erase_if(labels, [](const Label& label) {
      const bool is_seen = label.left < label.right && label.top < label.bottom;
      return !is_seen;
    });
    return labels;
  }

  void save(const std::vector<std::vector<Label>>& detections) const {
    const fs::path folder = expand_home(*submission_) / kResults;
    std::error_code left_to_the_write;
    fs::create_directories(folder, left_to_the_write);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      OutputFile(folder / (frames_[i].id + ".txt")).write(format_results(detections[i]));
    }
    log_.info("The results are in {}", folder.string());
  }

  Scalars evaluate(const std::vector<std::vector<Label>>& detections) const {
    const KittiReport report = report_on(frames_, detections, class_names_, range_);
    show({fmt::format("KITTI, on {} frames", frames_.size()), report.table}, log_);
    return named(report);
  }

  Scalars named(const KittiReport& report) const {
    Scalars scores;
    for (const auto& [name, value] : report.scores) scores[prefix_ + name] = value;
    return scores;
  }

  Log& log_;
  std::string prefix_;
  std::vector<std::string> class_names_;
  bool format_only_;
  std::optional<std::string> submission_;
  Region range_{{0, -40, -3}, {70.4, 40, 0}};
  std::vector<Frame> frames_;
  std::map<std::string, std::size_t> places_;  // Each id's position in `frames_`.
  Json found_ = Json::object();                // This rank's rows, by frame position.
};

}  // namespace

void register_kitti_metric(Registry& registry) {
  registry.add<Metric, KittiMetric>("mmdet3d.KittiMetric");
}

}  // namespace keel::detection3d
