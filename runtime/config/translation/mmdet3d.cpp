// MMDetection3D 1.0.0rc.
#include <algorithm>

#include "runtime/config/translation/toolbox.h"
#include "runtime/core/files.h"

namespace keel::translation {
namespace {

// MMDetection3D took any other backbone, neck or loss from MMDetection.
bool is_mmdet3d_part(std::string_view type) {
  // clang-format off
  return is_one_of(type, {
      "DGCNNBackbone", "DLANet", "MinkResNet", "MultiBackbone", "NoStemRegNet", "PointNet2SAMSG",
      "PointNet2SASSG", "SECOND",
      "DLANeck", "IndoorImVoxelNeck", "OutdoorImVoxelNeck", "PointNetFPNeck", "SECONDFPN",
      "AxisAlignedIoULoss", "ChamferDistance", "MultiBinLoss", "PAConvRegularizationLoss",
      "RotatedIoU3DLoss", "UncertainL1Loss", "UncertainSmoothL1Loss"});
  // clang-format on
}

// Today a part of MMDetection's is named with its scope, and the assigner of 3D boxes has its own
// name.
void name_borrowed_parts(Draft& owner) {
  for (const std::string& key : Options(owner.node()).keys()) {
    owner.edit(key, [&](Draft& part) {
      const std::string type = part.type();
      const bool may_be_borrowed = key.starts_with("img_") || key.ends_with("backbone") ||
                                   key.ends_with("neck") || key.find("loss") != std::string::npos;
      if (type == "MaxIoUAssigner" && part.has("iou_calculator")) {
        part.retype("Max3DIoUAssigner");
      } else if (may_be_borrowed && !type.empty() && type.find('.') == std::string::npos &&
                 !is_mmdet3d_part(type)) {
        part.retype("mmdet." + type);
      }
      name_borrowed_parts(part);
    });
  }
}

bool has_step_of(const PipelineDraft& pipeline, std::initializer_list<std::string_view> types) {
  return std::ranges::any_of(pipeline.steps,
                             [&](const Draft& step) { return is_one_of(step.type(), types); });
}

// A test-time wrapper turns the flip off. With `sync_2d` there is no vertical flip, even without an
// image, and a later flip repeats the first one's draw.
void translate_flip_3d(Draft step, PipelineDraft& pipeline) {
  if (pipeline.test_aug) return;
  if (step.get_or("sync_2d", true)) step.drop({"flip_ratio_bev_vertical"});
  if (pipeline.pad) {
    step.lack("after the Pad that follows Normalize");
  } else if (has_step_of(pipeline, {"RandomFlip", "RandomFlip3D"})) {
    step.lack("after another flip");
  }
  pipeline.steps.push_back(std::move(step.drop_if("direction", "horizontal")));
}

// The scale is drawn once for each sample, unless a test-time wrapper has fixed it.
void translate_scene_motion(Draft& step, const PipelineDraft& pipeline) {
  if (pipeline.test_aug) {
    step.set("scale_ratio_range", Json::array({1, 1}));
  } else if (has_step_of(pipeline, {"GlobalRotScaleTrans"})) {
    step.lack("for a second time");
  }
}

void translate_annotations_3d(Draft& step) {
  for (const char* key : {"with_attr_label", "with_mask_3d", "with_seg_3d", "with_mask", "with_seg",
                          "with_bbox_depth"}) {
    step.drop_if(key, "false");
  }
  step.drop({"poly2mask", "seg_3d_dtype"}).set("with_other_classes", Json(true));
}

void read_from_disk(Draft& reader) {
  reader.drop_if("file_client_args", "{backend: disk}").edit("points_loader", read_from_disk);
}

// For a list of n names, the filter keeps the dataset's first n classes, whatever they are called.
void translate_name_filter(Draft& step, const Node& dataset_classes) {
  const Node* own = step.find("classes");
  const auto* names = own ? own->get_if<Node::List>() : nullptr;
  const auto* all = dataset_classes.get_if<Node::List>();
  if (!names || !all) return;
  Node::List kept = *all;
  kept.resize(std::min(names->size(), kept.size()));
  step.set("classes", Node{std::move(kept), own->origin});
}

// An old `ann_file` starts from the working folder, and today's from `data_root`.
void rebase_info_file(Draft& dataset) {
  if (!dataset.has("ann_file")) return;
  const fs::path root = expand_home(dataset.get_or<std::string>("data_root", ""));
  const fs::path file = expand_home(dataset.get_or<std::string>("ann_file", ""));
  if (root.empty() || file.empty()) return;
  const fs::path within = file.lexically_relative(root);
  const bool is_within = !within.empty() && *within.begin() != "..";
  dataset.set("ann_file", Json(is_within ? within : fs::absolute(file)));
}

class Mmdet3d final : public Toolbox {
 public:
  explicit Mmdet3d(const Draft& config) : mmdet_(open_mmdet(config)) {
    const Node* name = config.find("data.val.classes.0");
    if (name && name->get_if<std::string>()) first_class_ = *name->get_if<std::string>();
  }

  std::string_view scope() const override { return "mmdet3d"; }

  bool may_follow_normalize(std::string_view type) const override {
    return Toolbox::may_follow_normalize(type) ||
           is_one_of(type, {"LoadPointsFromFile", "LoadAnnotations3D", "GlobalRotScaleTrans",
                            "RandomFlip3D", "PointShuffle", "PointSample", "PointsRangeFilter",
                            "ObjectRangeFilter", "ObjectNameFilter"});
  }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    const std::string type = step.type();
    if (type == "RandomFlip3D") {
      translate_flip_3d(std::move(step), pipeline);
      return;
    }
    if (type == "GlobalRotScaleTrans") translate_scene_motion(step, pipeline);
    if (type == "ObjectSample") step.edit("db_sampler", read_from_disk);
    if (type == "LoadAnnotations3D") translate_annotations_3d(step);
    mmdet_->translate_step(std::move(step), pipeline);
    if (type == "PhotoMetricDistortion") pipeline.steps.back().retype("mmdet." + type);
  }

  void translate_wrapper(Draft& wrapper) override { mmdet_->translate_wrapper(wrapper); }

  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    if (dataset.type() != "KittiDataset") return;
    dataset.set_default("classes", Json::array({"car", "pedestrian", "cyclist"}));
    for (Draft& step : pipeline.steps) {
      if (step.type() == "ObjectNameFilter") translate_name_filter(step, *dataset.find("classes"));
    }
    move_classes(dataset);
    rebase_info_file(dataset);
    const fs::path split = dataset.take_or<std::string>("split", "training");
    const fs::path clouds = split / dataset.get_or<std::string>("pts_prefix", "velodyne");
    dataset.set("pts_prefix", Json(clouds)).rename("pts_prefix", "data_prefix.pts");
    // The pipeline alone decided whether images were read.
    dataset.drop({"modality"})
        .set("modality.use_camera", Json(has_step_of(pipeline, {"LoadImageFromFile"})));
    if (pipeline.phase != Phase::train) dataset.set("test_mode", Json(true));
    scored_range_ = dataset.take("pcd_limit_range");
  }

  void translate_loader(Draft& /*loader*/, Phase /*phase*/,
                        const Node& /*shared_batch_size*/) override {}

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& /*test*/) override {
    Draft preprocessor = padding_preprocessor("Det3DDataPreprocessor", train, model.origin());
    for (const char* key : {"voxel_layer", "pts_voxel_layer"}) {
      if (!model.has(key)) continue;
      preprocessor.set("voxel", Json(true))
          .set("voxel_type", Json(model.type().starts_with("Dynamic") ? "dynamic" : "hard"))
          .set("voxel_layer", model.take(key));
    }
    translate_pretrained(model);
    for (const char* key : {"bbox_head", "pts_bbox_head"}) {
      model.edit(key, [](Draft& head) {
        if (head.type() == "Anchor3DHead")
          head.set_default("loss_cls", Json{{"type", "CrossEntropyLoss"}, {"use_sigmoid", true}});
      });
    }
    name_borrowed_parts(model);
    model.set("data_preprocessor", preprocessor);
  }

  // The `pipeline` only loaded samples to show them, and every `metric` but one gave all scores.
  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& dataset) override {
    if (!names_any_type(dataset.node(), {"KittiDataset"})) return {};
    const Node* metric = evaluation.find("metric");
    const auto* name = metric ? metric->get_if<std::string>() : nullptr;
    if (!name || *name != "img_bbox") evaluation.drop({"metric"});
    evaluation.drop({"pipeline"}).drop_if("show", "false").set("pcd_limit_range", scored_range_);
    return {Draft("KittiMetric", evaluation.origin()).update(evaluation)};
  }

  // With "auto" it was the first score that the evaluation gave.
  std::string score_name(const std::string& name) const override {
    constexpr std::string_view kToday = "Kitti metric/pred_instances_3d/";
    if (name == "auto" && !first_class_.empty())
      return fmt::format("{}KITTI/{}_3D_AP11_easy_strict", kToday, first_class_);
    const std::size_t start = name.find("KITTI/");
    return start == std::string::npos ? name : fmt::format("{}{}", kToday, name.substr(start));
  }

 private:
  // A model with a camera names a file for each backbone. One without ignores its `pretrained`.
  static void translate_pretrained(Draft& model) {
    const Node written = model.take("pretrained");
    if (!model.has("pts_backbone")) return;
    Draft files = written;
    for (const std::string side : {"img", "pts"})
      move_pretrained(model.set("pretrained", files.take(side)), side + "_backbone");
  }

  std::unique_ptr<Toolbox> mmdet_;
  std::string first_class_;
  // The `pcd_limit_range` of the dataset that was translated last, which is now its metric's.
  Node scored_range_;
};

}  // namespace

std::unique_ptr<Toolbox> open_mmdet3d(const Draft& config) {
  const Node* data = config.find("data");
  const bool is_own =
      data && names_any_type(*data, {"Collect3D", "DefaultFormatBundle3D", "KittiDataset",
                                     "LoadAnnotations3D", "LoadPointsFromFile", "SUNRGBDDataset"});
  return is_own ? std::make_unique<Mmdet3d>(config) : nullptr;
}

}  // namespace keel::translation
