// Sindagi et al., 2019, "MVX-Net: Multimodal VoxelNet for 3D Object Detection". It matches
// MMDetection3D's DynamicMVXFasterRCNN. For lidar alone it matches DynamicVoxelNet, and VoxelNet,
// which is SECOND or PointPillars.
#include "models/augment/preprocessor.h"
#include "models/image/image.h"
#include "models/losses/matching_rules.h"
#include "models/necks/neck.h"
#include "models/nn/init_config.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/networks/anchor_head.h"
#include "models/tasks/detection3d/networks/sparse_encoder.h"
#include "models/tasks/detection3d/networks/voxel_encoder.h"
#include "models/tasks/detection3d/parts.h"

namespace keel::detection3d {
namespace {

constexpr const char* kForTraining = "for_training";

// A backbone and an optional neck. It is not a Layer, since upstream's models own both directly.
class Trunk {
 public:
  Trunk(Layer& owner, const Options& model, const std::string& prefix, const Registry& registry,
        std::int64_t in_channels)
      : backbone_(owner.adopt(
            prefix + "backbone",
            registry.build<Backbone>(model.required_section(prefix + "backbone"), {in_channels}))) {
    if (!model.has(prefix + "neck")) return;
    neck_ = owner.adopt(prefix + "neck", registry.build<Neck>(model.section(prefix + "neck"),
                                                              {backbone_->out_channels()}));
  }

  std::vector<std::int64_t> channels() const {
    return neck_ ? neck_->out_channels() : backbone_->out_channels();
  }

  Features forward(const at::Tensor& input, const ForwardContext& context) const {
    Features maps = backbone_->forward(input, context);
    return neck_ ? neck_->forward(std::move(maps), context) : maps;
  }

 private:
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Neck> neck_;
};

// Points, then voxels, then a bird's-eye-view map, then boxes. MVX-Net's parts have the prefix
// "pts_", and its points may take features from an image.
class VoxelDetector final : public Model {
 public:
  VoxelDetector(const Options& options, const Context& context, bool is_mvx) : init_(options) {
    read_preprocessor(options, context, is_mvx && options.has("img_backbone"));
    const Registry& registry = context.registry;
    const std::string prefix = is_mvx ? "pts_" : "";
    const auto add_part = [&]<class Part>(std::shared_ptr<Part>& part, const char* name,
                                          const typename Part::Context& own,
                                          std::string_view type) {
      part = adopt(prefix + name,
                   registry.build<Part>(options.required_section(prefix + name), own, type));
    };
    if (images_) camera_.emplace(*this, options, "img_", registry, image_channels(context.data));
    add_part(voxel_encoder_, "voxel_encoder",
             {registry, grid_, point_width_,
              camera_ ? camera_->channels() : std::vector<std::int64_t>()},
             "mmdet3d.DynamicVFE");
    if (camera_ && !voxel_encoder_->reads_image()) {
      options.fail("img_backbone", "is used by nothing\nGive pts_voxel_encoder a fusion_layer.");
    }
    add_part(middle_encoder_, "middle_encoder", {grid_, voxel_encoder_->out_channels()},
             "mmdet3d.SparseEncoder");
    above_.emplace(*this, options, prefix, registry, middle_encoder_->out_channels());
    if (above_->channels().size() != 1)
      options.fail(prefix + "neck", "must give the head one map, as SECONDFPN does");
    const auto settings = [&](const char* key) {
      return is_mvx ? options.required_section(key).required_section("pts")
                    : options.required_section(key);
    };
    add_part(head_, "bbox_head",
             {registry, above_->channels()[0], context.data.classes, settings("train_cfg"),
              settings("test_cfg")},
             "mmdet3d.Anchor3DHead");
  }

  std::unique_ptr<Task> task(const DataInfo& data) const override {
    return make_task(data, images_.has_value());
  }
  std::int64_t class_count() const override { return head_->class_count(); }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    head_->check_data(dataset, check);
  }

  // Only training samples pass through here, which is how `collate` knows which limit holds.
  void add_targets(Sample& sample) const override { sample.fields[kForTraining] = at::ones({}); }

  Fields collate(std::span<const Sample> samples) const override {
    for (const Sample& sample : samples) check_fields(sample);
    Fields batch = images_ ? images_->collate(samples) : Fields();
    const VoxelGrid& grid = samples.front().fields.contains(kForTraining) ? training_grid_ : grid_;
    middle_encoder_->plan(Cloud::collate(samples, grid, middle_encoder_->room(), batch),
                          std::ssize(samples), batch);
    Objects::collate(samples, batch);
    return batch;
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const Objects objects = Objects::of(batch);
    return head_->loss(map_of(batch, context), objects, context);
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return head_->raw_outputs(map_of(batch, context), context);
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    return {head_->predict(map_of(batch, context), context)};
  }

 private:
  void read_preprocessor(const Options& model, const Context& context, bool has_camera) {
    const auto& shapes = context.data.shapes;
    if (!shapes.contains(kPoints)) model.fail({}, "needs point clouds, such as KittiDataset's");
    point_width_ = shapes.at(kPoints).back();
    const std::vector<std::string> types{"Det3DDataPreprocessor", "mmdet3d.Det3DDataPreprocessor"};
    const Options options = preprocessor_section(model, context.data_preprocessor);
    options.one_of("type", types);
    options.inapplicable({"non_blocking", "boxtype2tensor"});
    if (!has_camera) {
      options.inapplicable({"mean", "std", "bgr_to_rgb", "pad_size_divisor"});
    } else if (shapes.contains(kImage)) {
      images_ = read_image_preprocessor(model, context, types);
    } else {
      model.fail("img_backbone", "needs images\nAdd LoadImageFromFile to the pipelines.");
    }
    grid_ = read_grid(options, /*is_training=*/false);
    training_grid_ = read_grid(options, /*is_training=*/true);
  }

  void check_fields(const Sample& sample) const {
    const at::Tensor* points = sample.fields.find(kPoints);
    if (!points || points->size(1) != point_width_) {
      throw InputError(
          "{}: the model takes points of {} values\nGive every pipeline the same use_dim.",
          sample.name, point_width_);
    }
    if (images_ && !sample.fields.contains(kImage)) {
      throw InputError("{}: has no image\nAdd LoadImageFromFile to every pipeline.", sample.name);
    }
  }

  at::Tensor map_of(const Fields& batch, const ForwardContext& context) const {
    const Features seen =
        camera_ ? camera_->forward(images_->forward(batch, context.compute), context) : Features();
    const at::Tensor voxels = voxel_encoder_->forward(Cloud::of(batch), seen, context);
    return above_->forward(middle_encoder_->forward(voxels, batch, context), context)[0];
  }

  InitConfig init_;
  std::int64_t point_width_ = 0;
  std::optional<ImagePreprocessor> images_;
  VoxelGrid grid_{};
  VoxelGrid training_grid_{};
  std::optional<Trunk> camera_;
  std::shared_ptr<VoxelEncoder> voxel_encoder_;
  std::shared_ptr<MiddleEncoder> middle_encoder_;
  std::optional<Trunk> above_;
  std::shared_ptr<Anchor3dHead> head_;
};

}  // namespace

void register_detectors(Registry& registry) {
  registry.add<MiddleEncoder, SparseEncoder>("mmdet3d.SparseEncoder");
  for (const bool is_centred : {false, true}) {
    registry.add<AnchorGrid>(
        is_centred ? "mmdet3d.AlignedAnchor3DRangeGenerator" : "mmdet3d.Anchor3DRangeGenerator",
        [is_centred](const Options& options, NoContext /*context*/) {
          return std::make_unique<AnchorGrid>(options, is_centred);
        });
  }
  registry.add<CuboidCoder, CuboidCoder>("mmdet3d.DeltaXYZWLHRBBoxCoder");
  registry.add<Anchor3dHead, Anchor3dHead>("mmdet3d.Anchor3DHead");
  registry.add<CuboidAssigner, CuboidAssigner>("mmdet3d.Max3DIoUAssigner");
  for (const std::string_view name : {"DynamicMVXFasterRCNN", "DynamicVoxelNet", "VoxelNet"}) {
    const bool is_mvx = name == "DynamicMVXFasterRCNN";
    registry.add<Model>(fmt::format("mmdet3d.{}", name),
                        [is_mvx](const Options& options, const Model::Context& context) {
                          return std::make_unique<VoxelDetector>(options, context, is_mvx);
                        });
  }
}

}  // namespace keel::detection3d
