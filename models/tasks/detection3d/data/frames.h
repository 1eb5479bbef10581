#pragma once

#include <cstdint>

#include "models/tasks/detection3d/data/frame.h"
#include "runtime/data/transform.h"

namespace keel::detection3d {

/// Scans with their images and boxes. A subclass finds the frames, and this base does the rest.
class Frames : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample load(std::int64_t index, RandomKey key) const final;
  std::string name(std::int64_t index) const final { return frame(index).cloud_path; }
  std::vector<std::int64_t> categories(std::int64_t index) const final;
  std::any record(std::int64_t index) const final { return record_of(index); }
  Classes classes() const final { return {class_names_, std::ssize(class_names_)}; }
  void check_labels(std::int64_t class_count) const final;
  std::vector<DataProblem> problems() const final { return problems_; }
  std::string annotation_checksum() const final;
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;

 protected:
  Frames(const Options& options, const Context& context);

  const Frame& frame(std::int64_t index) const { return frames_[items_[index]]; }
  void report(DataProblem problem) { problems_.push_back(std::move(problem)); }

  /// Call this last in a subclass's constructor. `source` is what messages call the annotations.
  void finish(const Options& options, const Context& context, std::string source,
              std::vector<Frame> frames, bool crops_to_camera);

  /// Gives the sample its cloud and its image, or their paths.
  virtual void fill(const Frame& frame, Sample& sample) const = 0;

 private:
  FrameRecord record_of(std::int64_t index) const {
    return {&frame(index), &class_names_, crops_to_camera_};
  }
  void report_flaws(const Frame& frame);

  Pipeline pipeline_;
  bool test_mode_;
  bool rejects_empty_;
  bool crops_to_camera_ = false;
  std::string source_;
  std::vector<std::string> class_names_;
  std::vector<Frame> frames_;
  std::vector<std::int64_t> items_;
  std::vector<DataProblem> problems_;
};

/// The sample's points. Throws InputError if no earlier step of the pipeline loaded them.
at::Tensor& points_of(Sample& sample);

}  // namespace keel::detection3d
