// Liao et al., 2020, "Real-time Scene Text Detection with Differentiable Binarization". It matches
// MMOCR's DBNet.
#include <algorithm>

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/augment/preprocessor.h"
#include "models/image/opencv.h"
#include "models/necks/neck.h"
#include "models/nn/init_config.h"
#include "models/tasks/text_detection/networks/db_head.h"
#include "models/tasks/text_detection/parts.h"
#include "runtime/core/timeline.h"
#include "runtime/model/model.h"

namespace keel::text_detection {
namespace {

constexpr const char* kScales = "scale_factor";

Fields pack_regions(const std::vector<std::vector<text::Region>>& images) {
  std::size_t most = 0;
  for (const auto& regions : images) most = std::max(most, regions.size());
  std::vector<text::Polygon> polygons;
  std::vector<float> scores;
  for (std::vector<text::Region> regions : images) {
    regions.resize(most, {.polygon = {{0, 0}}, .score = -1});
    for (text::Region& region : regions) {
      polygons.push_back(std::move(region.polygon));
      scores.push_back(region.score);
    }
  }
  const std::array shape{std::ssize(images), static_cast<std::int64_t>(most)};
  return {{kFoundPolygons, text::to_tensor(polygons).unflatten(0, shape)},
          {kFoundScores, at::tensor(scores).view(shape)}};
}

class DbNet final : public Model {
 public:
  DbNet(const Options& options, const Context& context)
      : preprocessor_(read_image_preprocessor(options, context, {"TextDetDataPreprocessor"})),
        init_(options),
        backbone_(
            adopt("backbone", context.registry.build<Backbone>(options.required_section("backbone"),
                                                               {image_channels(context.data)}))),
        neck_(adopt("neck", context.registry.build<Neck>(options.required_section("neck"),
                                                         {backbone_->out_channels()}))),
        head_(adopt("det_head", context.registry.build<DbHead>(
                                    options.required_section("det_head"),
                                    {context.registry, neck_->out_channels().front()}))) {
    if (!has_opencv()) options.fail("type", "needs OpenCV, which this build of Keel lacks");
    if (neck_->out_channels().size() != 1) options.fail("neck", "must give one map, as FPNC does");
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::unique_ptr<Task> task(const DataInfo& data) const override { return make_task(data); }
  std::int64_t class_count() const override { return 1; }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    text::text_image_of(dataset.record(0));
    if (!check.is_training) return;
    if (check.decode && !describe_data(dataset).shapes.contains(text::kPolygons)) {
      throw InputError(
          "{}: the pipeline loads no polygons\nGive it LoadOCRAnnotations, with "
          "`with_polygon: true`.",
          check.key);
    }
    for (std::int64_t index = 0; index < dataset.size(); ++index) {
      const auto& regions = text::text_image_of(dataset.record(index)).regions;
      if (!std::ranges::all_of(regions, &text::Region::ignored)) return;
    }
    throw InputError("{}: has no text to learn from, or only text that is ignored", check.key);
  }

  void add_targets(Sample& sample) const override {
    const Size size = size_of(image_of(sample));
    for (const auto& [name, map] : head_->targets().draw(text::regions_of(sample), size)) {
      sample.fields[name] = map;
    }
  }

  Fields collate(std::span<const Sample> samples) const override {
    Fields batch = preprocessor_.collate(samples);
    std::vector<double> scales;
    for (const Sample& sample : samples) {
      const auto [x, y] = scale_factor_of(sample);
      scales.insert(scales.end(), {x, y});
    }
    batch[kScales] = at::tensor(scales).view({-1, 2});
    if (!samples.front().fields.contains(kCores)) return batch;
    for (const char* name : kDbMaps) {
      // The masks are 0 in the batch's padding, so the loss ignores it.
      const at::Tensor maps =
          samples.front().fields.at(name).new_zeros(batch.at(kImage).sizes().slice(0, 3));
      for (std::int64_t i = 0; const Sample& sample : samples) {
        const at::Tensor& map = sample.fields.at(name);
        crop(maps[i++], {0, 0, size_of(map)}).copy_(map);
      }
      batch[name] = maps;
    }
    return batch;
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return {{"probabilities", head_->probabilities(features(batch, context), context)}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    return head_->loss(features(batch, context), batch, context);
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor maps = head_->probabilities(features(batch, context), context).cpu();
    const at::Tensor scales = batch.at(kScales).cpu();
    std::vector<std::vector<text::Region>> found(maps.size(0));
    for (std::int64_t i = 0; i < maps.size(0); ++i) {
      found[i] = head_->postprocessor()(maps[i],
                                        {scales[i][0].item<double>(), scales[i][1].item<double>()});
    }
    return {pack_regions(found)};
  }

  // ONNX has no operator that traces outlines, so the file ends at the map.
  Deployment deployment(const DeploymentOptions& options) const override {
    Deployment made = preprocessor_.deployment("text_detection", options);
    made.run = [this](const Fields& inputs, const ForwardContext& context) {
      return raw_outputs(preprocessor_.adopt(inputs.at(Deployment::kImages)), context);
    };
    made.notes["postprocessor"] = head_->postprocessor().settings();
    return made;
  }

 private:
  at::Tensor features(const Fields& batch, const ForwardContext& context) const {
    const at::Tensor images = preprocessor_.forward(batch, context.compute);
    const at::Tensor joined = neck_->forward(backbone_->forward(images, context), context).front();
    if (joined.size(3) != divide_up(images.size(3), 4)) {
      throw InputError(
          "model.neck makes a map {} wide of an image {} wide, and DBHead needs a quarter\n"
          "Start the backbone's out_indices at the stage of stride 4.",
          joined.size(3), images.size(3));
    }
    return joined;
  }

  ImagePreprocessor preprocessor_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Neck> neck_;
  std::shared_ptr<DbHead> head_;
};

}  // namespace

void register_dbnet(Registry& registry) {
  registry.add<DbHead, DbHead>("mmocr.DBHead");
  registry.add<Model, DbNet>("mmocr.DBNet");
}

}  // namespace keel::text_detection
