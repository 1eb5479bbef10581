#pragma once

#include <memory>
#include <string_view>

#include "models/augment/preprocessor.h"
#include "models/backbones/backbone.h"
#include "models/nn/init_config.h"
#include "models/nn/map_layer.h"
#include "models/tasks/text_recognition/networks/spelling.h"

namespace keel::text_recognition {

/// A training sample's label, as int64 symbols. In a batch, labels are padded with -1.
inline constexpr const char* kLabel = "gt_text";
/// [N] float64: the share of a batch's width that each sample's image takes.
inline constexpr const char* kShares = "valid_shares";

/// A model's `preprocessor`, which straightens the text in an image.
class Rectifier : public MapLayer {
 public:
  static constexpr std::string_view kKind = "text rectifier";
  /// The image's channels.
  using Context = std::int64_t;

  virtual Size output_size() const = 0;
};

/// Mixes the features of a line of text.
class Encoder : public Layer {
 public:
  static constexpr std::string_view kKind = "text encoder";
  /// The channels of its input.
  using Context = std::int64_t;

  virtual std::int64_t out_channels() const = 0;
  /// The width of its output, if that is one row, and the same for every image.
  virtual std::optional<std::int64_t> frame_count() const { return std::nullopt; }
  /// Throws InputError if it cannot take maps of that size.
  virtual void check_size(Size size) const = 0;
  /// From maps to maps. `shares` are the batch's `kShares`.
  virtual at::Tensor forward(const at::Tensor& maps, const at::Tensor& shares,
                             const ForwardContext& context) const = 0;
};

/// What all recognisers have before their decoder: any of a rectifier, a backbone and an encoder.
class Recognizer : public Model {
 public:
  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::unique_ptr<Task> task(const DataInfo& data) const override;
  std::int64_t class_count() const override { return spelling().dictionary().size(); }
  std::vector<std::string> output_names() const override;
  Json inlined_settings() const override { return spelling().dictionary().inlined_settings(); }
  void check_data(const Dataset& dataset, const DataCheck& check) const override;
  Fields collate(std::span<const Sample> samples) const override;
  Predictions predict(const Fields& batch, const ForwardContext& context) override;
  Deployment deployment(const DeploymentOptions& options) const override;

 protected:
  Recognizer(const Options& options, const Context& context);

  const Backbone* backbone() const { return backbone_.get(); }
  const Encoder* encoder() const { return encoder_.get(); }
  /// The channels of `features`.
  std::int64_t channels() const { return channels_; }
  at::Tensor features(const Fields& batch, const ForwardContext& context) const;

 private:
  virtual const Spelling& spelling() const = 0;
  /// The symbols that the logits of `raw_outputs` stand for, as a Transcriber gives them.
  virtual at::Tensor read(const Fields& batch, const at::Tensor& logits) const = 0;
  virtual void check_training_labels(const Dataset& dataset, const DataCheck& check) const = 0;
  void check_size(at::IntArrayRef size) const;

  ImagePreprocessor preprocessor_;
  InitConfig init_;
  std::int64_t channels_;
  std::shared_ptr<Rectifier> rectifier_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Encoder> encoder_;
};

/// The share of `width` that a sample's image takes, without its padding.
double share_of(const Sample& sample, std::int64_t width);
/// [N, length] bool: the first `shares` [N] of a sequence of that length, rounded up.
at::Tensor within_shares(const at::Tensor& shares, std::int64_t length);

}  // namespace keel::text_recognition
