#include "models/augment/batch_augment.h"
#include "models/augment/preprocessor.h"
#include "models/necks/neck.h"
#include "models/nn/head_options.h"
#include "models/nn/init_config.h"
#include "models/tasks/classification/networks/head.h"
#include "models/tasks/classification/parts.h"
#include "runtime/model/model.h"

namespace keel::classification {
namespace {

ImagePreprocessor read_preprocessor(const Options& model, const Model::Context& context) {
  const Options options = preprocessor_section(model, context.data_preprocessor);
  options.one_of("type", {"ClsDataPreprocessor", "mmpretrain.ClsDataPreprocessor"});
  options.inapplicable({"num_classes", "to_onehot"});
  auto settings = PreprocessorSettings::read(options, image_channels(context.data));
  settings.swap_red_and_blue = options.get_or("to_rgb", false);
  return {std::move(settings), image_channels(context.data)};
}

// As upstream, the `augments` of `train_cfg` win over the preprocessor's `batch_augments`.
Options batch_augments_of(const Options& model, const Model::Context& context) {
  const Options preprocessor = preprocessor_section(model, context.data_preprocessor);
  if (!model.section("train_cfg").has("augments")) return preprocessor.section("batch_augments");
  preprocessor.inapplicable({"batch_augments"});
  return model.section("train_cfg");
}

class ImageClassifier final : public Model {
 public:
  ImageClassifier(const Options& options, const Context& context)
      : preprocessor_(read_preprocessor(options, context)),
        batch_augment_(batch_augments_of(options, context), context.registry),
        init_(options) {
    const Registry& registry = context.registry;
    backbone_ = adopt("backbone", registry.build<Backbone>(options.required_section("backbone"),
                                                           {image_channels(context.data)}));
    const std::int64_t channels = add_necks(options, registry).back();
    head_ = adopt(
        "head", registry.build<Head>(options.section("head"),
                                     {registry, channels, context.data.classes}, "LinearClsHead"));
    if (const auto path = options.find<std::string>("pretrained")) {
      init_.set_pretrained({.path = *path, .where = options.where("pretrained")});
    }
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::unique_ptr<Task> task(const DataInfo& data) const override { return make_task(data); }
  std::int64_t class_count() const override { return head_->class_count(); }
  std::vector<std::string> validation_losses() const override { return {"loss"}; }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    require_several_classes(dataset, check);
  }

  Fields collate(std::span<const Sample> samples) const override {
    std::vector<at::Tensor> labels;
    for (const Sample& sample : samples) labels.push_back(sample.fields.at(kLabel));
    Fields batch = preprocessor_.collate(samples);
    batch[kLabel] = at::stack(labels);
    return batch;
  }

  void augment_batch(Fields& batch, const BatchDraw& draw) const override {
    batch_augment_.apply(batch, draw);
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return {{"logits", logits(batch, context)}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    return head_->loss(logits(batch, context), batch);
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor scores = logits(batch, context);
    return {{{kScores, scores.softmax(1)}}, head_->loss(scores, batch)};
  }

  Deployment deployment(const DeploymentOptions& options) const override {
    Deployment made = preprocessor_.deployment("classification", options);
    made.run = [this, options](const Fields& inputs, const ForwardContext& context) {
      Fields raw = raw_outputs(preprocessor_.adopt(inputs.at(Deployment::kImages)), context);
      if (options.is_raw) return raw;
      const at::Tensor scores = raw.at("logits").softmax(1);
      const auto [best, labels] = scores.max(1);
      Fields outputs{{"scores", scores}, {Deployment::kLabels, labels}};
      if (!options.thresholds.empty()) {
        outputs["accepted"] =
            best >= at::tensor(options.thresholds, at::kFloat).index_select(0, labels);
      }
      return outputs;
    };
    return made;
  }

 private:
  // `neck` is one neck or a list of them. Returns the channels that the last one gives.
  std::vector<std::int64_t> add_necks(const Options& options, const Registry& registry) {
    const Node* node = options.take("neck");
    const auto list = node && node->get_if<Node::List>() ? add<Layer>("neck") : nullptr;
    std::vector<std::int64_t> channels = backbone_->out_channels();
    for (const Options& own :
         list ? options.sections("neck") : std::vector{options.section("neck")}) {
      auto neck = registry.build<Neck>(own, {channels}, "GlobalAveragePooling");
      channels = neck->out_channels();
      necks_.push_back(list ? list->adopt(std::to_string(necks_.size()), std::move(neck))
                            : adopt("neck", std::move(neck)));
    }
    return channels;
  }

  at::Tensor logits(const Fields& batch, const ForwardContext& context) const {
    const at::Tensor images = preprocessor_.forward(batch, context.compute);
    Features features = backbone_->forward(images, context);
    for (const auto& neck : necks_) features = neck->forward(std::move(features), context);
    return head_->forward(features.back(), context).to(context.compute.weight_dtype());
  }

  ImagePreprocessor preprocessor_;
  RandomBatchAugment batch_augment_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::vector<std::shared_ptr<Neck>> necks_;
  std::shared_ptr<Head> head_;
};

}  // namespace

void register_classifier(Registry& registry) {
  registry.add<Model, ImageClassifier>("mmpretrain.ImageClassifier");
}

}  // namespace keel::classification
