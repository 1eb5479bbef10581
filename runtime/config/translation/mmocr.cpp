// MMOCR 0.x.
#include "runtime/config/translation/mmocr.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "runtime/config/diff.h"
#include "runtime/core/unicode.h"

namespace keel::translation {
namespace {

// `targets` has the options of the pipeline's DBNetTargets, whose maps the loss now draws.
void translate_db_loss(Draft& loss, Draft targets) {
  if (loss.type() != "DBLoss") return;
  const double epsilon = loss.take_or("eps", 1e-6, kPositive);
  const auto part = [&](std::string_view type) {
    return Draft(type, loss.origin()).set("eps", Json(epsilon));
  };
  const Node ratio = loss.take("negative_ratio");
  loss.set("loss_prob", loss.take_or("bbce_loss", false)
                            ? part("MaskedBalancedBCEWithLogitsLoss").set("negative_ratio", ratio)
                            : part("MaskedDiceLoss").set("use_sigmoid", Json(true)));
  // A beta of 0 would stand for eps. One this small gives the plain L1 loss.
  loss.set("loss_thr", part("MaskedSmoothL1Loss").set("beta", Json(1e-12)))
      .set("loss_db", part("MaskedDiceLoss"));
  loss.set_default("alpha", 1).rename("alpha", "weight_prob");
  loss.set_default("beta", 1).rename("beta", "weight_thr");
  loss.update(targets.rename("min_short_size", "min_sidelength"))
      .set("truncate_corners", Json(true))
      .retype("DBModuleLoss")
      .drop({"reduction"});
}

void translate_db_head(Draft& head, const Draft& targets) {
  if (head.type() != "DBHead") return;
  head.set_default("loss", Json{{"type", "DBLoss"}})
      .edit("loss", [&](Draft& loss) { translate_db_loss(loss, targets); })
      .rename("loss", "module_loss")
      .drop_if("downsample_ratio", "1");
  head.set_default("postprocessor", Json{{"type", "DBPostprocessor"}, {"text_repr_type", "quad"}})
      .rename("text_repr_type", "postprocessor.text_repr_type");
  // A text had to be wider than min_text_width, and today it may be as wide.
  head.edit("postprocessor", [](Draft& step) {
    const double width = step.get_or("min_text_width", 5.0, kNonNegative);
    step.set("min_text_width", Json(std::nextafter(width, std::numeric_limits<double>::max())));
  });
}

void translate_dbnet(Draft& model, const Draft& targets) {
  move_pretrained(model);
  model.edit("backbone", [](Draft& backbone) {
    if (backbone.has("dcn")) backbone.lack("with dcn");
  });
  model.edit("neck", [](Draft& neck) {
    if (neck.has("asf_cfg")) neck.lack("with asf_cfg");
  });
  model.edit("bbox_head", [&](Draft& head) { translate_db_head(head, targets); })
      .rename("bbox_head", "det_head")
      .drop({"show_score"});
}

std::string listed_characters(const Options& convertor) {
  if (const auto list = convertor.find<std::vector<std::string>>("dict_list")) {
    const auto is_one = [](const std::string& item) {
      return is_utf8(item) && decode_utf8(item).size() == 1;
    };
    if (!std::ranges::all_of(*list, is_one))
      convertor.fail("dict_list", "must have one character in each item");
    return fmt::to_string(fmt::join(*list, ""));
  }
  const std::string lower = "0123456789abcdefghijklmnopqrstuvwxyz";
  const std::string all = lower + R"(ABCDEFGHIJKLMNOPQRSTUVWXYZ!"#$%&'()*+,-./:;<=>?@[\]_`~)";
  return convertor.choice<std::string>(
      "dict_type",
      {{"DICT36", lower}, {"DICT37", lower + " "}, {"DICT90", all}, {"DICT91", all + " "}}, all);
}

Draft ctc_dictionary(Draft convertor) {
  if (convertor.type() != "CTCConvertor") return convertor;
  if (!convertor.has("dict_file"))
    convertor.set("characters", Json(listed_characters(Options(convertor.node()))));
  return convertor.retype("Dictionary")
      .drop({"dict_type", "dict_list", "max_seq_len"})
      .set("with_padding", Json(true))
      .set("padding_first", Json(true))
      .set_default("with_unknown", true);
}

void translate_crnn(Draft& model) {
  model.retype("CRNN").drop({"max_seq_len"}).edit("backbone", [](Draft& backbone) {
    if (backbone.type() == "VeryDeepVgg") backbone.retype("MiniVGG");
  });
  if (const Node* rectifier = model.find("preprocessor"))
    model.lack("with " + Draft(*rectifier).type());
  if (const Node file = model.take("pretrained"); !file.is_null())
    model.set("init_cfg", Draft("Pretrained", file.origin).set("checkpoint", file));

  Draft convertor = model.take("label_convertor");
  Draft loss = model.take("loss");
  if (loss.type() == "CTCLoss") loss.retype("CTCModuleLoss");
  loss.drop_if("blank", "0").drop({"ignore_index"});
  if (convertor.take_or("lower", false)) loss.set("letter_case", Json("lower"));
  // MMOCR overwrites these from the dictionary, and a config that a run dumped may have them.
  model.edit("decoder", [&](Draft& decoder) {
    decoder.drop({"num_classes", "start_idx", "padding_idx", "max_seq_len"})
        .set("module_loss", loss)
        .set("dictionary", ctc_dictionary(convertor));
  });
}

Draft hmean_metric(Draft& evaluation) {
  const double least = evaluation.take_or("min_score_thr", 0.3, kFraction);
  const double deprecated = evaluation.take_or("score_thr", 0.0, kFraction);
  const double step = evaluation.take_or("step", 0.1, kFraction);
  const double stop = std::min(evaluation.take_or("max_score_thr", 0.9, kFraction) + step, 1.0);
  return Draft("HmeanIOUMetric", evaluation.origin())
      .set("pred_score_thrs",
           Json{{"start", deprecated > 0 ? deprecated : least}, {"stop", stop}, {"step", step}});
}

// A name that Keel has no metric for becomes a type, and is listed with all else that it lacks.
std::vector<Draft> metrics_named(std::vector<std::string> names, Draft evaluation) {
  if (std::erase(names, "acc") > 0) {
    names.insert(names.end(), {"word_acc", "word_acc_ignore_case", "word_acc_ignore_case_symbol",
                               "char_recall", "one_minus_ned"});
  }
  std::vector<std::string> modes;
  for (const std::string mode : {"exact", "ignore_case", "ignore_case_symbol"}) {
    if (std::erase(names, mode == "exact" ? "word_acc" : "word_acc_" + mode) > 0)
      modes.push_back(mode);
  }
  const Origin origin = evaluation.origin();
  std::vector<Draft> metrics;
  if (std::erase(names, "hmean-iou") > 0) metrics.push_back(hmean_metric(evaluation));
  if (!modes.empty()) metrics.emplace_back("WordMetric", origin).set("mode", Json(modes));
  if (std::erase(names, "char_recall") + std::erase(names, "char_precision") > 0)
    metrics.emplace_back("CharMetric", origin);
  if (std::erase(names, "one_minus_ned") > 0) metrics.emplace_back("OneMinusNEDMetric", origin);
  for (const std::string& name : names) metrics.emplace_back(name, origin);
  for (Draft& metric : metrics) metric.update(evaluation);
  return metrics;
}

class Mmocr final : public Toolbox {
 public:
  explicit Mmocr(bool reads_words) : reads_words_(reads_words) {}

  std::string_view scope() const override { return "mmocr"; }

  // The steps that Keel lacks anywhere are listed under their own names.
  bool may_follow_normalize(std::string_view type) const override {
    return !is_one_of(
        type, {"ColorJitter", "LoadImageFromFile", "Normalize", "RandomApply", "RandomChoice",
               "RandomCrop", "ResizeOCR", "ToTensorOCR", "TorchVisionWrapper"});
  }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    mmocr::translate_step(std::move(step), pipeline);
  }

  void translate_wrapper(Draft& wrapper) override { mmocr::translate_wrapper(wrapper); }

  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    take_targets(pipeline);
    mmocr::translate_dataset(dataset, pipeline);
  }

  void translate_loader(Draft& loader, Phase /*phase*/, const Node& shared_batch_size) override {
    if (!loader.has("batch_size")) loader.set("batch_size", shared_batch_size);
  }

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& /*test*/) override {
    const char* preprocessor =
        reads_words_ ? "TextRecogDataPreprocessor" : "TextDetDataPreprocessor";
    model.set("data_preprocessor", padding_preprocessor(preprocessor, train, model.origin()));
    model.drop_if("train_cfg", "{}").drop_if("test_cfg", "{}");
    if (model.type() == "CRNNNet") translate_crnn(model);
    if (model.type() == "DBNet") translate_dbnet(model, targets_.value_or(Node{}));
  }

  // The parts of a ConcatDataset are scored apart, under their numbers.
  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& dataset) override {
    auto names = Options(evaluation.node())
                     .one_or_many<std::string>("metric", {reads_words_ ? "acc" : "hmean-iou"});
    std::vector<Draft> metrics = metrics_named(std::move(names), evaluation.drop({"metric"}));
    if (dataset.type() != "ConcatDataset") return metrics;
    std::vector<std::string> numbers;
    while (dataset.has(fmt::format("datasets.{}", numbers.size())))
      numbers.push_back(std::to_string(numbers.size()));
    Draft evaluator("MultiDatasetsEvaluator", evaluation.origin());
    evaluator.set("dataset_prefixes", Json(numbers)).set("metrics", metrics);
    if (numbers.size() > 1) evaluator.set("mean_prefix", Json("mean"));
    return {evaluator};
  }

  // "0_hmean-iou:hmean" is now "0/icdar/hmean", and "mean_word_acc" is "mean/recog/word_acc".
  std::string score_name(const std::string& name) const override {
    if (name.empty() || name == "auto") return name;
    const bool has_part = name.starts_with("mean_") || std::isdigit(name.front() & 0xff);
    const std::size_t end = has_part ? name.find('_') : std::string::npos;
    const std::string part = end == std::string::npos ? "" : name.substr(0, end) + "/";
    const std::string score = name.substr(part.size());
    constexpr std::string_view kHmean = "hmean-iou:";
    return part +
           (score.starts_with(kHmean) ? "icdar/" + score.substr(kHmean.size()) : "recog/" + score);
  }

 private:
  // Today DBNet's loss draws its maps, after the whole pipeline and alike for all datasets.
  void take_targets(PipelineDraft& pipeline) {
    std::vector<Draft>& steps = pipeline.steps;
    const auto found = std::ranges::find(steps, "DBNetTargets", &Draft::type);
    if (found == steps.end()) return;
    if (found + 1 != steps.end()) {
      found->lack("before a step that moves pixels");
    } else if (targets_ && !differences(*targets_, found->node()).empty()) {
      found->lack("with other values than in an earlier dataset");
    } else {
      targets_ = found->node();
      steps.pop_back();
    }
  }

  bool reads_words_;
  std::optional<Node> targets_;
};

}  // namespace

std::unique_ptr<Toolbox> open_mmocr(const Draft& config) {
  const bool reads_words =
      names_any_type(config.node(), {"CRNNNet", "OCRDataset", "OCRSegDataset"});
  const bool is_other = names_any_type(
      config.node(), {"DBNet", "IcdarDataset", "KIEDataset", "NerDataset", "OpensetKIEDataset",
                      "TextDetDataset", "UniformConcatDataset"});
  return reads_words || is_other ? std::make_unique<Mmocr>(reads_words) : nullptr;
}

}  // namespace keel::translation
