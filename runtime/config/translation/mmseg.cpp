// MMSegmentation 0.x.
#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

// Today's DiceLoss is another function.
void keep_dice_loss(Draft& head) {
  head.edit("loss_decode", [](Draft& loss) {
    if (loss.type() == "DiceLoss") loss.retype("ClasswiseDiceLoss");
  });
}

class Mmseg final : public Toolbox {
 public:
  std::string_view scope() const override { return "mmseg"; }
  bool pads_by_phase() const override { return true; }

  bool may_follow_normalize(std::string_view type) const override {
    return is_one_of(type, {"RandomCrop", "ResizeToMultiple"}) ||
           Toolbox::may_follow_normalize(type);
  }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    const std::string type = step.type();
    if (type == "Resize" && step.has("min_size")) step.lack("with min_size");
    if (type == "Pad" && pipeline.normalize && !step.drop_if("pad_val", "0").has("pad_val")) {
      pipeline.pad = std::move(step);
    } else if (!translate_common_step(step, pipeline)) {
      pipeline.steps.push_back(std::move(step));
    }
  }

  // Training goes by the reduce_zero_label of LoadAnnotations, and evaluation by the dataset's.
  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    if (dataset.type() == "CustomDataset") dataset.retype("BaseSegDataset");
    move_classes(dataset);
    dataset.rename("palette", "metainfo.palette").rename("split", "ann_file");
    dataset.rename("img_dir", "data_prefix.img_path").rename("ann_dir", "data_prefix.seg_map_path");
    const auto loading = std::ranges::find(pipeline.steps, "LoadAnnotations", &Draft::type);
    if (pipeline.phase != Phase::train) {
      if (loading != pipeline.steps.end()) pipeline.steps.erase(loading);
      pipeline.steps.emplace_back("LoadAnnotations", dataset.origin());
    } else if (loading != pipeline.steps.end()) {
      dataset.set("reduce_zero_label",
                  loading->set_default("reduce_zero_label", false).take("reduce_zero_label"));
    }
  }

  void translate_loader(Draft& loader, Phase phase, const Node& /*shared_batch_size*/) override {
    if (phase == Phase::train) loader.set_default("drop_last", true);
  }

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& test) override {
    Draft preprocessor =
        normalizing_preprocessor("SegDataPreProcessor", train, "bgr_to_rgb", model.origin());
    if (train.pad && train.phase == Phase::train)
      preprocessor.update(Draft(*train.pad).drop({"type"}));
    if (test.pad && test.phase != Phase::train) {
      preprocessor.set("test_cfg", Draft(*test.pad).drop({"type", "seg_pad_val"}));
    }
    model.set("data_preprocessor", preprocessor);
    model.edit("decode_head", keep_dice_loss).edit("auxiliary_head", keep_dice_loss);
  }

  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& /*dataset*/) override {
    evaluation.rename("metric", "iou_metrics").drop({"pre_eval", "efficient_test"});
    return {Draft("IoUMetric", evaluation.origin()).update(evaluation)};
  }
};

}  // namespace

std::unique_ptr<Toolbox> open_mmseg(const Draft& config) {
  return config.has("model.decode_head") ? std::make_unique<Mmseg>() : nullptr;
}

}  // namespace keel::translation
