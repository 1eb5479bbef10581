#include "runtime/data/wrappers.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>

#include "runtime/data/dataset.h"

namespace keel {
namespace {

// A dataset whose every sample is a sample of one of its parts.
class Wrapper : public Dataset {
 public:
  Sample load(std::int64_t index, RandomKey key) const override {
    const auto [part, inner] = locate(index);
    return part->load(inner, key);
  }

  Sample open_sample(std::int64_t index, RandomKey key) const override {
    const auto [part, inner] = locate(index);
    return part->open_sample(inner, key);
  }

  std::string name(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->name(inner);
  }

  std::vector<std::int64_t> categories(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->categories(inner);
  }

  std::any record(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->record(inner);
  }

  Classes classes() const override {
    Classes result;
    for (const auto& part : parts_) {
      Classes own = part->classes();
      const std::int64_t count = std::max(result.count, own.count);
      if (result.names.empty()) result = std::move(own);
      result.count = count;
    }
    return result;
  }

  void check_labels(std::int64_t class_count) const override {
    for (const auto& part : parts_) part->check_labels(class_count);
  }

  std::string annotation_checksum() const override {
    std::string all;
    for (const auto& part : parts_) all += part->annotation_checksum();
    return all;
  }

  std::string why_blank(std::int64_t index, const Sample& sample) const override {
    const auto [part, inner] = locate(index);
    return part->why_blank(inner, sample);
  }

  void verify(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    part->verify(inner);
  }

  std::vector<DataProblem> problems() const override {
    std::vector<DataProblem> all;
    for (const auto& part : parts_) std::ranges::move(part->problems(), std::back_inserter(all));
    return all;
  }

  std::optional<int> aspect_group(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->aspect_group(inner);
  }

  std::int64_t bulk(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->bulk(inner);
  }

  std::string file(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->file(inner);
  }

  Measurements measure(std::int64_t index, const Sample& sample) const override {
    const auto [part, inner] = locate(index);
    return part->measure(inner, sample);
  }

  std::string picture(std::int64_t index, const Sample& sample) const override {
    const auto [part, inner] = locate(index);
    return part->picture(inner, sample);
  }

  std::vector<ValueCount> count_values(std::int64_t index) const override {
    const auto [part, inner] = locate(index);
    return part->count_values(inner);
  }

 protected:
  using Location = std::pair<const Dataset*, std::int64_t>;

  explicit Wrapper(const Dataset& borrowed) : parts_{&borrowed} {}
  explicit Wrapper(const Options& options) { options.inapplicable({"lazy_init"}); }

  // Later parts number their classes as the earlier ones do.
  const Dataset& add_part(const Options& options, Context context) {
    if (context.class_names.empty()) context.class_names = Wrapper::classes().names;
    return *parts_.emplace_back(owned_.emplace_back(build_dataset(options, context)).get());
  }

  const Dataset& part(std::size_t number = 0) const { return *parts_[number]; }
  virtual Location locate(std::int64_t index) const = 0;

  Sample load_through(const Pipeline& pipeline, std::int64_t index, RandomKey key) const {
    return blame(name(index), [&] {
      Sample sample = open_sample(index, key);
      pipeline.apply(sample, key, this);
      return sample;
    });
  }

 private:
  std::vector<std::unique_ptr<Dataset>> owned_;
  std::vector<const Dataset*> parts_;
};

class ConcatDataset final : public Wrapper {
 public:
  ConcatDataset(const Options& options, Context context) : Wrapper(options) {
    options.inapplicable({"ignore_keys", "verify_meta"});
    options.get_or("force_apply", false);
    if (!options.sections("pipeline").empty()) context.pipeline_owner = options;
    for (const Options& dataset : options.sections("datasets")) {
      starts_.push_back(starts_.back() + add_part(dataset, context).size());
    }
    options.finish();
    if (starts_.size() == 1) options.fail("datasets", "must list at least one dataset");
  }

  std::int64_t size() const override { return starts_.back(); }

  std::vector<const Dataset*> parts() const override {
    std::vector<const Dataset*> all(starts_.size() - 1);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = &part(i);
    return all;
  }

 private:
  Location locate(std::int64_t index) const override {
    const auto start = std::ranges::upper_bound(starts_, index) - 1;
    return {&part(start - starts_.begin()), index - *start};
  }

  std::vector<std::int64_t> starts_{0};
};

class RepeatDataset final : public Wrapper {
 public:
  RepeatDataset(const Options& options, const Context& context) : Wrapper(options) {
    const auto times = options.get<std::int64_t>("times", kCount);
    size_ = times * add_part(options.required_section("dataset"), context).size();
    if (static_cast<double>(size_) > kCount.high) {
      options.fail("times",
                   fmt::format("makes {} samples, and the limit is {}", size_, kCount.high));
    }
  }

  std::int64_t size() const override { return size_; }

 private:
  Location locate(std::int64_t index) const override { return {&part(), index % part().size()}; }

  std::int64_t size_;
};

// Repeat factor sampling, from Gupta et al., 2019, "LVIS: A Dataset for Large Vocabulary Instance
// Segmentation". It matches MMEngine's ClassBalancedDataset.
//
// Repeats each sample ceil(sqrt(threshold / frequency of its rarest class)) times.
class ClassBalancedDataset final : public Wrapper {
 public:
  ClassBalancedDataset(const Options& options, const Context& context) : Wrapper(options) {
    const auto threshold = options.get<double>("oversample_thr", kFraction);
    const Dataset& dataset = add_part(options.required_section("dataset"), context);

    std::map<std::int64_t, double> counts;
    for (std::int64_t i = 0; i < dataset.size(); ++i) {
      const auto categories = dataset.categories(i);
      for (const auto category : std::set(categories.begin(), categories.end())) ++counts[category];
    }
    if (counts.empty()) {
      options.fail("dataset", "lists no classes for its samples, so it cannot be balanced by them");
    }
    for (std::int64_t i = 0; i < dataset.size(); ++i) {
      double factor = 1;
      for (const auto category : dataset.categories(i)) {
        const double frequency = counts[category] / static_cast<double>(dataset.size());
        factor = std::max(factor, std::sqrt(threshold / frequency));
      }
      indices_.insert(indices_.end(), static_cast<std::size_t>(std::ceil(factor)), i);
    }
  }

  std::int64_t size() const override { return std::ssize(indices_); }

 private:
  Location locate(std::int64_t index) const override { return {&part(), indices_[index]}; }

  std::vector<std::int64_t> indices_;
};

// Adds a second pipeline, whose transforms mix samples that have been through the first.
class MultiImageMixDataset final : public Wrapper {
 public:
  MultiImageMixDataset(const Options& options, const Context& context)
      : Wrapper(options), pipeline_(options.sections("pipeline"), context.registry) {
    options.inapplicable({"max_refetch"});
    options.supports_only("skip_type_keys", "null");
    add_part(options.required_section("dataset"), context);
  }

  std::int64_t size() const override { return part().size(); }
  Sample load(std::int64_t index, RandomKey key) const override {
    return load_through(pipeline_, index, key);
  }
  Sample open_sample(std::int64_t index, RandomKey key) const override {
    return part().load(index, key == RandomKey::worst_case() ? key : key.fold("inner"));
  }

 private:
  Location locate(std::int64_t index) const override { return {&part(), index}; }

  Pipeline pipeline_;
};

class WithOtherPipeline final : public Wrapper {
 public:
  WithOtherPipeline(const Dataset& dataset, std::shared_ptr<const Pipeline> pipeline)
      : Wrapper(dataset), pipeline_(std::move(pipeline)) {}

  std::int64_t size() const override { return part().size(); }
  Sample load(std::int64_t index, RandomKey key) const override {
    return load_through(*pipeline_, index, key);
  }

 private:
  Location locate(std::int64_t index) const override { return {&part(), index}; }

  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace

std::unique_ptr<Dataset> with_pipeline(const Dataset& dataset,
                                       std::shared_ptr<const Pipeline> pipeline) {
  return std::make_unique<WithOtherPipeline>(dataset, std::move(pipeline));
}

void register_dataset_wrappers(Registry& registry) {
  registry.add<Dataset, MultiImageMixDataset>("mmdet.MultiImageMixDataset");
  registry.add<Dataset, ConcatDataset>("ConcatDataset");
  registry.add<Dataset, RepeatDataset>("RepeatDataset");
  registry.add<Dataset, ClassBalancedDataset>("ClassBalancedDataset");
}

}  // namespace keel
