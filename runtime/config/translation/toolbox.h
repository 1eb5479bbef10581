#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/translation/draft.h"

namespace keel::translation {

enum class Phase : std::uint8_t { train, val, test };

/// The translation of one pipeline, as far as it has come.
struct PipelineDraft {
  Phase phase;
  std::vector<Draft> steps{};

  /// The options of `Normalize`, once it has been passed. Today the data preprocessor normalises.
  std::optional<Draft> normalize{};
  /// The options of a `Pad` that follows `Normalize`, if the toolbox leaves it to the preprocessor.
  std::optional<Draft> pad{};

  /// Within a MultiScaleFlipAug of one scale and no flip: its options, which hold that scale.
  std::optional<Draft> test_aug{};

  /// The bytes, in the image's own order of channels, that `normalize` turns into about `values`. A
  /// step that filled a normalised image with those has to fill it with these.
  Json colour_before_normalizing(const std::vector<double>& values = {0}) const;
};

/// What one toolbox of MMCV 1.x's time has of its own. The sections that all share are in
/// mmcv1.cpp, and their datasets and pipelines in mmcv1_data.cpp.
class Toolbox {
 public:
  virtual ~Toolbox() = default;

  /// The scope of its successor, such as "mmpretrain".
  virtual std::string_view scope() const = 0;

  /// Adds what a step has become to the pipeline: any number of steps. It is not called for
  /// `Normalize`, for a test-time wrapper, or for the steps that only format a sample.
  virtual void translate_step(Draft step, PipelineDraft& pipeline) = 0;

  /// Whether a step does the same before `Normalize` as after it, once `translate_step` has given
  /// it the right colour to fill with. Keel lacks any other step in that place.
  virtual bool may_follow_normalize(std::string_view type) const;

  /// Whether its data preprocessor can pad otherwise for testing than for training.
  virtual bool pads_by_phase() const { return false; }

  /// Rewrites a dataset that wraps no other. `pipeline` is already translated, and is put back
  /// afterwards.
  virtual void translate_dataset(Draft& dataset, PipelineDraft& pipeline) = 0;

  /// Rewrites a wrapper before the datasets in its `dataset` or `datasets` are translated.
  virtual void translate_wrapper(Draft& /*wrapper*/) {}

  /// Sets the loader's defaults. Its `batch_size` is absent unless the config gives one for this
  /// phase, and `shared_batch_size` is the one of `data` itself.
  virtual void translate_loader(Draft& loader, Phase phase, const Node& shared_batch_size) = 0;

  /// `train` and `test` are the pipelines that tell the data preprocessor what to do.
  virtual void translate_model(Draft& model, const PipelineDraft& train,
                               const PipelineDraft& test) = 0;

  /// The metrics for a translated dataset. `evaluation` has lost the keys that say when to
  /// validate.
  virtual std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& dataset) = 0;

  /// Today's name for the score that `save_best` names.
  virtual std::string score_name(const std::string& name) const { return name; }

  /// Whether its evaluation hook has `save_best='auto'` as the default.
  virtual bool saves_best_by_default() const { return false; }
};

/// Each gives null unless the config is its toolbox's. MMDetection takes what no other does.
std::unique_ptr<Toolbox> open_mmaction(const Draft& config);
std::unique_ptr<Toolbox> open_mmcls(const Draft& config);
std::unique_ptr<Toolbox> open_mmdet3d(const Draft& config);
std::unique_ptr<Toolbox> open_mmocr(const Draft& config);
std::unique_ptr<Toolbox> open_mmseg(const Draft& config);
std::unique_ptr<Toolbox> open_mmdet(const Draft& config);

// These are parts that several toolboxes share.

/// A data preprocessor with the pipeline's `mean` and `std`. Its `to_rgb` goes to `swap_key`.
Draft normalizing_preprocessor(std::string_view type, const PipelineDraft& pipeline,
                               std::string_view swap_key, const Origin& origin);

/// The same with `bgr_to_rgb`, and with the `size_divisor` of the pipeline's last `Pad`.
Draft padding_preprocessor(std::string_view type, const PipelineDraft& pipeline,
                           const Origin& origin);

/// MMDetection 2's `Resize`, `RandomFlip` and `Pad`, on which the others' are modelled.
void translate_resize(Draft step, PipelineDraft& pipeline);
void translate_flip(Draft step, PipelineDraft& pipeline);
void translate_pad(Draft step, PipelineDraft& pipeline);
/// Does one of those three, and returns false for a step of any other type.
bool translate_common_step(const Draft& step, PipelineDraft& pipeline);

/// Moves a model's `pretrained` to the `init_cfg` of the backbone under that key.
void move_pretrained(Draft& model, std::string_view backbone = "backbone");

/// A dataset's `classes`, which become `metainfo.classes`.
void move_classes(Draft& dataset);

/// The three data loaders, their evaluators and the model, in today's schema. They go together,
/// since the pipelines decide the model's data preprocessor.
Draft translate_data_and_model(Draft data, Draft model, const Draft& evaluation, Toolbox& toolbox);

}  // namespace keel::translation
