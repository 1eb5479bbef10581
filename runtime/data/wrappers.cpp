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

  explicit Wrapper(const Options& options) { options.inapplicable({"lazy_init"}); }

  // Later parts number their classes as the earlier ones do.
  const Dataset& add_part(const Options& options, Context context) {
    if (context.class_names.empty()) context.class_names = Wrapper::classes().names;
    return *parts_.emplace_back(build_dataset(options, context));
  }

  const Dataset& part(std::size_t number = 0) const { return *parts_[number]; }
  virtual Location locate(std::int64_t index) const = 0;

 private:
  std::vector<std::unique_ptr<Dataset>> parts_;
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

// Repeats each sample ceil(sqrt(threshold / frequency of its rarest class)) times, as LVIS does.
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

}  // namespace

void register_dataset_wrappers(Registry& registry) {
  registry.add<Dataset, ConcatDataset>("ConcatDataset");
  registry.add<Dataset, RepeatDataset>("RepeatDataset");
  registry.add<Dataset, ClassBalancedDataset>("ClassBalancedDataset");
}

}  // namespace keel
