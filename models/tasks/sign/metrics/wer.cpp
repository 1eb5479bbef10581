#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/ops/loss/ctc.h"
#include "models/tasks/sign/metrics/word_errors.h"
#include "models/tasks/sign/parts.h"
#include "runtime/core/unicode.h"
#include "runtime/engine/metric.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::sign {
namespace {

constexpr const char* kBestHead = "best";

// The heads to score, of which the one with the fewest errors is reported.
std::vector<std::string> read_heads(const Options& options) {
  const std::string head =
      options.one_of("head", {kEnsemble, "rgb", "keypoint", "fuse", kBestHead});
  if (head == kBestHead) return {kEnsemble, "rgb", "keypoint", "fuse"};
  return {head};
}

// The word error rate, in percent of the annotated glosses.
class WordErrorRate final : public Metric {
 public:
  WordErrorRate(const Options& options, const Context& context)
      : prefix_(read_metric_prefix(options, "")),
        glosses_(context.classes.names),
        beam_(options.get_or<std::int64_t>("beam_size", 1, {1, 1000})),
        heads_(read_heads(options)),
        where_(options.where("head")),
        cleanup_(options.choice("cleanup",
                                {{"none", Cleanup::none},
                                 {"phoenix-2014", Cleanup::phoenix_2014},
                                 {"phoenix-2014t", Cleanup::phoenix_2014t}},
                                Cleanup::none)),
        ignores_case_(options.get_or("ignore_case", cleanup_ == Cleanup::phoenix_2014t)) {
    if (std::ssize(glosses_) < context.classes.count) {
      options.fail({},
                   fmt::format("needs the names of the model's {} glosses, and the dataset has {}\n"
                               "Give it the gloss2id_file that training had.",
                               context.classes.count, glosses_.size()));
    }
  }

  std::vector<std::string> names() const override { return scores(sums_).names(); }
  void clear() override { sums_.zero_(); }

  void process(const Batch& batch, const Fields& predictions) override {
    const at::Tensor* first = predictions.find(heads_.front());
    if (!first) throw InputError("{}: the model has no head '{}'", where_, heads_.front());
    for (std::int64_t row = 0; const std::string& head : heads_) {
      // The ensemble stands in for the heads that a single-stream model lacks.
      const at::Tensor* own = predictions.find(head);
      sums_[row++] += count_errors(batch, own ? *own : *first, predictions.at(kSteps));
    }
  }

  void process_saved(const SavedPrediction& saved) override {
    const std::vector<std::string> glosses = saved.line.at("glosses");
    sums_ += errors_in(saved.dataset->record(saved.index), fmt::to_string(fmt::join(glosses, " ")));
  }

  Scalars compute(ProcessGroup& group) override {
    const at::Tensor total = sums_.clone();
    group.sum(total);
    return scores(total);
  }

 private:
  std::vector<std::string> scored_words(const std::string& sentence) const {
    return clean_glosses(ignores_case_ ? to_upper(sentence) : sentence, cleanup_);
  }

  // The annotated words, and the deleted, inserted and replaced ones.
  at::Tensor errors_in(const std::any& record, const std::string& sentence) const {
    const auto truth = scored_words(clips::clip_of(record).sentence);
    const auto [deleted, inserted, replaced] = count_word_errors(truth, scored_words(sentence));
    return at::tensor({std::ssize(truth), deleted, inserted, replaced});
  }

  at::Tensor count_errors(const Batch& batch, const at::Tensor& all,
                          const at::Tensor& steps) const {
    at::Tensor sums = at::zeros({4}, at::kDouble);
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const at::Tensor own = all[i].narrow(0, 0, steps[i].item<std::int64_t>());
      std::string sentence;
      for (const std::int64_t gloss : ctc_beam_search(own, kBlank, beam_)) {
        sentence += glosses_[gloss] + " ";
      }
      sums += errors_in(batch.records[i], sentence);
    }
    return sums;
  }

  Scalars scores(const at::Tensor& by_head) const {
    const at::Tensor sums = by_head[by_head.slice(1, 1).sum(1).argmin().item<std::int64_t>()];
    const at::Tensor rates = 100 * sums.slice(0, 1) / sums[0].clamp_min(1);
    return {{prefix_ + "wer", rates.sum().item<double>()},
            {prefix_ + "wer_del", rates[0].item<double>()},
            {prefix_ + "wer_ins", rates[1].item<double>()},
            {prefix_ + "wer_sub", rates[2].item<double>()}};
  }

  std::string prefix_;
  std::vector<std::string> glosses_;
  std::int64_t beam_;
  std::vector<std::string> heads_;
  std::string where_;
  Cleanup cleanup_;
  bool ignores_case_;
  at::Tensor sums_ = at::zeros({std::ssize(heads_), 4}, at::kDouble);
};

}  // namespace

void register_metric(Registry& registry) { registry.add<Metric, WordErrorRate>("WERMetric"); }

}  // namespace keel::sign
