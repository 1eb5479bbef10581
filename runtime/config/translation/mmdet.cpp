// MMDetection 2.x.
#include "runtime/config/translation/toolbox.h"
#include "runtime/core/files.h"

namespace keel::translation {
namespace {

// Before 2.10 a proposal's settings had other names, and `nms_post` was the count that was kept.
void translate_proposal_settings(Draft& settings) {
  if (settings.has("nms_thr"))
    settings.set("nms.type", Json("nms")).rename("nms_thr", "nms.iou_threshold");
  settings.rename("max_num", "max_per_img")
      .rename("nms_post", "max_per_img")
      .drop_if("nms_across_levels", "false");
}

// These filter boxes by size only if `skip_filter` is false, which today's transforms cannot do.
void translate_mixing(Draft& step) {
  if (!step.take_or("skip_filter", true)) step.lack("with skip_filter false");
  step.drop({"min_bbox_size", "min_area_ratio", "max_aspect_ratio"})
      .reverse("img_scale")
      .reverse("border");
}

class Mmdet final : public Toolbox {
 public:
  std::string_view scope() const override { return "mmdet"; }

  bool may_follow_normalize(std::string_view type) const override {
    return type == "RandomCrop" || Toolbox::may_follow_normalize(type);
  }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    const std::string type = step.type();
    if (translate_common_step(step, pipeline)) return;
    if (type == "LoadImageFromFile") step.drop_if("channel_order", "bgr");
    if (type == "LoadAnnotations") step.drop_if("denorm_bbox", "false");
    if (type == "PhotoMetricDistortion") step.set("clip_saturation", Json(false));
    if (is_one_of(type, {"Mosaic", "MixUp", "RandomAffine"})) translate_mixing(step);
    if (type == "RandomCrop" &&
        is_one_of(step.get_or<std::string>("crop_type", "absolute"), {"absolute", "relative"})) {
      step.reverse("crop_size");
    }
    if (type == "AutoAugment") translate_policies(step, pipeline.phase);
    pipeline.steps.push_back(std::move(step));
  }

  void translate_wrapper(Draft& wrapper) override {
    wrapper.drop_if("filter_empty_gt", "true").drop_if("dynamic_scale", "null");
  }

  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    const bool is_xml = is_one_of(dataset.type(), {"VOCDataset", "XMLDataset"});
    move_classes(dataset);
    dataset.rename("img_prefix", is_xml ? "data_prefix.sub_data_root" : "data_prefix.img")
        .drop({"seg_prefix", "seg_suffix"});
    const bool drops_empty = dataset.take_or("filter_empty_gt", true);
    const Node least_box = dataset.take("min_size");
    if (pipeline.phase != Phase::train) {
      dataset.set("test_mode", Json(true));
      return;
    }
    dataset.set("filter_cfg", Json{{"filter_empty_gt", drops_empty}, {"min_size", 32}})
        .set("filter_cfg.bbox_min_size", least_box);
  }

  void translate_loader(Draft& loader, Phase phase, const Node& /*shared_batch_size*/) override {
    if (phase == Phase::train) loader.set("batch_sampler.type", Json("AspectRatioBatchSampler"));
  }

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& /*test*/) override {
    model.set("data_preprocessor",
              padding_preprocessor("DetDataPreprocessor", train, model.origin()));
    move_pretrained(model);
    model.edit("train_cfg",
               [](Draft& settings) { settings.edit("rpn_proposal", translate_proposal_settings); });
    model.edit("test_cfg",
               [](Draft& settings) { settings.edit("rpn", translate_proposal_settings); });
  }

  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& dataset) override {
    const fs::path root = dataset.get_or<std::string>("data_root", "");
    if (names_any_type(dataset.node(), {"VOCDataset", "XMLDataset"})) {
      const Node* folder = dataset.find("data_prefix.sub_data_root");
      const auto* name = folder ? folder->get_if<std::string>() : nullptr;
      const bool is_2007 = dataset.type() == "VOCDataset" && name &&
                           (root / *name).string().find("VOC2007") != std::string::npos;
      evaluation.rename("iou_thr", "iou_thrs")
          .set("eval_mode", Json(is_2007 ? "11points" : "area"));
      return {Draft("VOCMetric", evaluation.origin()).update(evaluation)};
    }
    if (dataset.has("ann_file"))
      evaluation.set("ann_file", Json(root / dataset.get_or<std::string>("ann_file", "")));
    return {Draft("CocoMetric", evaluation.origin())
                .update(evaluation.rename("jsonfile_prefix", "outfile_prefix"))};
  }

  std::string score_name(const std::string& name) const override {
    if (name == "auto") return name;
    return (name.starts_with("bbox") || name.starts_with("segm") ? "coco/" : "pascal_voc/") + name;
  }

 private:
  // Each policy is a list of steps, and one is chosen for each sample.
  void translate_policies(Draft& step, Phase phase) {
    Node policies = step.take("policies");
    if (auto* list = policies.get_if<Node::List>()) {
      for (Node& policy : *list) {
        PipelineDraft own{phase};
        for (Draft& inner : Draft(Node{}).set("steps", policy).take_list("steps"))
          translate_step(std::move(inner), own);
        policy = Draft(Node{}).set("steps", own.steps).take("steps");
      }
    }
    step.retype("RandomChoice").set("transforms", policies);
  }
};

}  // namespace

std::unique_ptr<Toolbox> open_mmdet(const Draft& /*config*/) { return std::make_unique<Mmdet>(); }

}  // namespace keel::translation
