#include "runtime/data/survey.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <unordered_set>

#include "runtime/core/single_threaded.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

std::vector<std::int64_t> distinct_samples(const Dataset& dataset) {
  std::vector<std::int64_t> indices;
  std::unordered_set<std::string> seen;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::string file = dataset.file(i);
    if (file.empty() || seen.insert(fmt::format("{} {}", file, dataset.categories(i))).second) {
      indices.push_back(i);
    }
  }
  return indices;
}

class Surveyor {
 public:
  explicit Surveyor(const Dataset& dataset)
      : dataset_(dataset), indices_(distinct_samples(dataset)) {}

  Survey run(int threads, Log& log) {
    std::vector<std::future<void>> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) {
      workers.push_back(std::async(std::launch::async, [this] { work(); }));
    }
    for (std::future<void>& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
        log.show_status(
            fmt::format("Loaded {} of {} samples", std::min(next_.load(), size()), size()));
      }
      log.show_status("");
      worker.get();
    }
    survey_.samples = size();
    count_classes();
    for (auto& [name, values] : survey_.sizes) std::ranges::sort(values);
    for (auto* list : {&survey_.bad, &survey_.rejected}) {
      std::ranges::sort(*list, {}, &BadSample::reason);
    }
    for (auto& [place, picture] : pictures_) survey_.pictures.push_back(std::move(picture));
    return std::move(survey_);
  }

 private:
  std::int64_t size() const { return std::ssize(indices_); }

  void work() {
    const SingleThreaded serial;
    for (std::int64_t place = next_++; place < size(); place = next_++) {
      try {
        visit(place);
      } catch (const InputError& error) {
        note(survey_.bad, place, error);
      } catch (const RejectedSample& error) {
        note(survey_.rejected, place, error);
      } catch (...) {
        next_ = size();
        throw;
      }
    }
  }

  void visit(std::int64_t place) {
    const std::int64_t index = indices_[place];
    const Sample sample = dataset_.load(index, RandomKey(index));
    const Measurements sizes = dataset_.measure(index, sample);
    const bool begins_a_part = place * kSurveyPictures % size() < kSurveyPictures;
    std::string png = begins_a_part ? dataset_.picture(index, sample) : "";

    const std::scoped_lock lock(mutex_);
    for (const auto& [name, values] : sizes) {
      std::ranges::copy(values, std::back_inserter(survey_.sizes[name]));
    }
    if (!png.empty()) pictures_[place] = {sample.name, std::move(png)};
  }

  void note(std::vector<BadSample>& list, std::int64_t place, const Error& error) {
    const std::scoped_lock lock(mutex_);
    list.push_back({dataset_.name(indices_[place]), error.what()});
  }

  void count_classes() {
    survey_.classes.resize(dataset_.classes().count);
    for (const std::int64_t index : indices_) {
      const std::vector<std::int64_t> labels = dataset_.categories(index);
      for (const auto label : labels) ++survey_.classes.at(label).labels;
      for (const auto label : std::set(labels.begin(), labels.end())) {
        ++survey_.classes[label].samples;
      }
    }
  }

  const Dataset& dataset_;
  std::vector<std::int64_t> indices_;
  std::atomic<std::int64_t> next_ = 0;
  std::mutex mutex_;
  Survey survey_;
  std::map<std::int64_t, Survey::Picture> pictures_;
};

}  // namespace

Survey survey_dataset(const Dataset& dataset, int threads, Log& log) {
  return Surveyor(dataset).run(threads, log);
}

}  // namespace keel
