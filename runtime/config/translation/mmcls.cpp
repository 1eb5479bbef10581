// MMClassification 0.x, whose successor is MMPreTrain. Its sizes are (height, width).
#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

void translate_classifier_resize(Draft& step) {
  const Node* width = step.find("size.1");
  const auto* number = width ? width->get_if<std::int64_t>() : nullptr;
  if (number && *number == -1) {
    const Node edge = *step.find("size.0");
    step.retype("ResizeEdge").drop({"size"}).set("scale", edge).rename("adaptive_side", "edge");
  } else {
    step.reverse("size").rename("size", "scale").drop({"adaptive_side"});
  }
}

// Unlike its successor's, this AutoAugment hands its hparams to the operations that take them.
void spread_hparams(Draft& step) {
  const Draft shared = step.take("hparams");
  Node policies = step.take("policies");
  if (auto* list = policies.get_if<Node::List>()) {
    for (Node& policy : *list) {
      Draft holder = Draft(Node{}).set("operations", policy);
      holder.edit("operations", [&](Draft& operation) {
        const bool warps = is_one_of(operation.type(), {"Rotate", "Shear", "Translate"});
        Draft own = shared;
        if (!warps) own.drop({"interpolation"});
        if (warps || operation.type() == "Cutout")
          operation = Draft(operation).update(own).update(operation);
      });
      policy = holder.take("operations");
    }
  }
  step.set("policies", policies);
}

// Each augment had its own `prob`, and `Identity` stood for none.
void translate_batch_augments(Draft& settings) {
  if (!settings.has("augments")) return;
  std::vector<Draft> augments = settings.take_list("augments");
  std::erase_if(augments, [](const Draft& augment) { return augment.type() == "Identity"; });
  std::vector<double> chances;
  for (Draft& augment : augments) {
    if (augment.type().starts_with("Batch"))
      augment.retype(augment.type().substr(std::string_view("Batch").size()));
    chances.push_back(augment.drop({"num_classes"}).take_or("prob", 1.0, kFraction));
  }
  settings.set("augments", augments).set("probs", Json(chances));
}

class Mmcls final : public Toolbox {
 public:
  std::string_view scope() const override { return "mmpretrain"; }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    const std::string type = step.type();
    if (step.take_or("efficientnet_style", false)) step.lack("with efficientnet_style");
    step.drop({"min_covered", "crop_padding"});
    if (type == "Resize") translate_classifier_resize(step);
    if (type == "CenterCrop") step.reverse("crop_size").drop({"interpolation", "backend"});
    if (type == "RandomCrop") step.rename("size", "crop_size");
    if (type == "RandomFlip") step.rename("flip_prob", "prob").set_default("prob", 0.5);
    if (type == "RandomResizedCrop") {
      step.rename("scale", "crop_ratio_range")
          .rename("ratio", "aspect_ratio_range")
          .rename("size", "scale");
    }
    if (type == "RandAugment") step.set_default("total_level", 30);
    if (type == "AutoAugment") spread_hparams(step);
    if (type == "Pad") {
      translate_pad(std::move(step), pipeline);
      return;
    }
    pipeline.steps.push_back(std::move(step));
  }

  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    if (!is_one_of(dataset.type(), {"CIFAR10", "CIFAR100", "MNIST", "FashionMNIST"})) return;
    const bool is_test = dataset.take_or("test_mode", pipeline.phase != Phase::train);
    dataset.rename("data_prefix", "data_root").set("split", Json(is_test ? "test" : "train"));
  }

  void translate_loader(Draft& loader, Phase /*phase*/, const Node& shared_batch_size) override {
    if (!loader.has("batch_size")) loader.set("batch_size", shared_batch_size);
    loader.drop({"round_up"});
  }

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& /*test*/) override {
    model.set("data_preprocessor",
              normalizing_preprocessor("ClsDataPreprocessor", train, "to_rgb", model.origin()));
    model.edit("train_cfg", translate_batch_augments);
    model.edit("backbone", [](Draft& backbone) {
      if (backbone.type() == "VisionTransformer" && !backbone.take_or("output_cls_token", true))
        backbone.set("out_type", Json("featmap"));
    });
  }

  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& /*dataset*/) override {
    std::vector<Draft> metrics;
    const auto names = Options(evaluation.node()).one_or_many<std::string>("metric", {"accuracy"});
    Draft options = Draft(evaluation.take("metric_options")).update(evaluation.drop({"metric"}));
    for (const std::string& name : names) {
      Draft& metric =
          metrics.emplace_back(name == "accuracy" ? "Accuracy" : name, evaluation.origin());
      metric.update(options).drop({"average_mode"}).set_default("topk", Json::array({1, 5}));
    }
    return metrics;
  }

  std::string score_name(const std::string& name) const override {
    constexpr std::string_view kTop = "accuracy_top-";
    if (name == "accuracy") return "accuracy/top1";
    return name.starts_with(kTop) ? "accuracy/top" + name.substr(kTop.size()) : name;
  }
};

}  // namespace

std::unique_ptr<Toolbox> open_mmcls(const Draft& config) {
  const Node* model = config.find("model");
  return model && Draft(*model).type() == "ImageClassifier" ? std::make_unique<Mmcls>() : nullptr;
}

}  // namespace keel::translation
