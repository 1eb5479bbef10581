#include "runtime/data/loader.h"

#include <algorithm>

#include "runtime/core/single_threaded.h"
#include "runtime/data/transform.h"
#include "runtime/device/memory.h"

namespace keel {
namespace {

constexpr std::size_t kMaxReplacements = 32;

std::size_t bytes_of(const Sample& sample) {
  std::size_t bytes = 0;
  for (const auto& [name, field] : sample.fields) bytes += field.nbytes();
  return bytes;
}

}  // namespace

Loader::Loader(const Dataset& dataset, Plan plan, Collate collate, std::int64_t first,
               std::int64_t last, const LoaderSettings& settings)
    : dataset_(dataset),
      plan_(std::move(plan)),
      collate_(std::move(collate)),
      settings_(settings),
      next_step_(first),
      last_step_(last) {
  for (int i = 0; i < settings.threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

std::vector<Batch> Loader::next() {
  std::unique_lock lock(mutex_);
  if (steps_.empty()) find_job();
  if (steps_.empty()) throw InternalError("internal error: the loader is past its last step");
  has_room_.notify_all();
  while (!std::ranges::all_of(steps_.front(), &Job::done)) {
    if (threads_.empty()) {
      const SingleThreaded serial;
      advance(*find_job(), lock);
    } else {
      has_batch_.wait(lock);
    }
  }
  std::vector<Job> jobs = std::move(steps_.front());
  steps_.pop_front();
  for (const Job& job : jobs) bytes_ -= job.bytes;
  has_room_.notify_all();
  lock.unlock();

  std::vector<Batch> batches;
  for (Job& job : jobs) {
    if (job.error) std::rethrow_exception(job.error);
    batches.push_back(std::move(job.batch));
  }
  return batches;
}

void Loader::work(const std::stop_token& stop) {
  const SingleThreaded serial;
  std::unique_lock lock(mutex_);
  Job* job = nullptr;
  const auto has_job = [&] {
    job = find_job();
    return job != nullptr;
  };
  while (has_room_.wait(lock, stop, has_job) && !stop.stop_requested()) advance(*job, lock);
}

Loader::Job* Loader::find_job() {
  for (std::size_t ahead = 0; std::cmp_less(ahead, settings_.steps_ahead); ++ahead) {
    // The step that is needed next loads whatever its size.
    if (ahead > 0 && bytes_ >= settings_.bytes_ahead) break;
    if (ahead == steps_.size()) {
      if (next_step_ > last_step_) break;
      std::vector<Job>& jobs = steps_.emplace_back();
      for (PlannedBatch& planned : plan_(next_step_++)) {
        const std::size_t size = planned.samples.size();
        jobs.push_back({std::move(planned), std::vector<Sample>(size), std::vector<Slot>(size)});
      }
    }
    for (Job& job : steps_[ahead]) {
      if (job.claimed < job.slots.size()) return &job;
    }
  }
  return nullptr;
}

void Loader::advance(Job& job, std::unique_lock<std::mutex>& lock) {
  const Unmetered unmetered;
  const std::size_t i = job.claimed++;
  lock.unlock();
  try {
    job.samples[i] = load(job.plan.dataset ? *job.plan.dataset : dataset_, job.plan.samples[i],
                          job.slots[i].replaced);
  } catch (...) {
    job.slots[i].error = std::current_exception();
  }
  const std::size_t bytes = bytes_of(job.samples[i]);
  lock.lock();
  job.bytes += bytes;
  bytes_ += bytes;
  if (++job.loaded < job.slots.size()) return;

  lock.unlock();
  try {
    collate(job);
  } catch (...) {
    job.error = std::current_exception();
  }
  lock.lock();
  job.done = true;
  has_batch_.notify_one();
}

Sample Loader::load(const Dataset& dataset, PlannedSample planned,
                    std::vector<BadSample>& replaced) const {
  Random stand_ins(planned.key.fold("replacement"));
  for (int rejected = 0;;) {
    try {
      Sample sample = dataset.load(planned.index, planned.key);
      sample.index = planned.index;
      if (settings_.finish) blame(sample.name, [&] { settings_.finish(sample); });
      return sample;
    } catch (const RejectedSample&) {
      if (!settings_.replace_bad_samples || ++rejected == RejectedSample::kMaxInARow) throw;
      planned = {stand_ins.below(dataset.size()), planned.key.fold(rejected)};
    } catch (const InputError& error) {
      if (!settings_.replace_bad_samples || replaced.size() == kMaxReplacements) throw;
      replaced.push_back({dataset.name(planned.index), error.what()});
      planned.index = stand_ins.below(dataset.size());
    }
  }
}

void Loader::collate(Job& job) const {
  const std::vector<Sample> samples = std::move(job.samples);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Slot& slot = job.slots[i];
    if (slot.error) std::rethrow_exception(slot.error);
    job.batch.names.push_back(samples[i].name);
    job.batch.records.push_back(samples[i].record);
    job.batch.indices.push_back(samples[i].index);
    job.batch.replaced.insert(job.batch.replaced.end(), slot.replaced.begin(), slot.replaced.end());
  }
  job.batch.fields = collate_(samples, job.plan);
  job.batch.number = job.plan.number;
  job.batch.key = job.plan.key;
  job.batch.is_filler = job.plan.is_filler;
}

}  // namespace keel
