#include <algorithm>

#include <torch/csrc/autograd/profiler_kineto.h>

#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/core/trace.h"
#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"
#include "runtime/report/profile.h"
#include "runtime/session/work_folder.h"

namespace keel {
namespace {

namespace kineto = torch::autograd::profiler;
using torch::profiler::impl::ActivityType;

// The first steps make plans and fill caches, and a step's trace can take 10 MB.
constexpr std::int64_t kUsualWarmUp = 2;
constexpr std::int64_t kMostProfiledSteps = 50;

std::vector<TimedEvent> events_on(c10::DeviceType device, const kineto::ProfilerResult& result) {
  const auto seconds = [&](std::uint64_t time) {
    return 1e-9 * static_cast<double>(static_cast<std::int64_t>(time - result.trace_start_ns()));
  };
  std::vector<TimedEvent> events;
  for (const kineto::KinetoEvent& event : result.events()) {
    if (event.deviceType() != device || event.durationNs() == 0) continue;
    const std::uint64_t thread =
        device == c10::kCPU ? event.startThreadId() : event.deviceResourceId();
    events.push_back({event.name(), thread, seconds(event.startNs()), seconds(event.endNs())});
  }
  return events;
}

double seconds_named(std::string_view prefix, const std::vector<TimedEvent>& events) {
  double sum = 0;
  for (const TimedEvent& event : events) {
    if (event.name.starts_with(prefix)) sum += event.end - event.start;
  }
  return sum;
}

// Runs LibTorch's profiler over some steps, writes its Chrome trace, and logs what limits the run.
class ProfilerHook final : public Hook {
 public:
  ProfilerHook(const Options& options, const Context& context)
      : settings_(torch::profiler::impl::ProfilerState::KINETO,
                  options.get_or("record_shapes", false), options.get_or("profile_memory", false)),
        with_cuda_(options.find<bool>("activity_with_cuda")),
        trace_(options.find<std::string>("json_trace_path")) {
    const std::int64_t unit =
        options.get_or("by_epoch", true) ? context.timeline.steps_per_epoch : 1;
    wanted_ = std::min(options.get_or<std::int64_t>("profile_times", 1, kCount) * unit,
                       kMostProfiledSteps);
    if (options.has("schedule")) read_schedule(options.section("schedule"));
    options.supports_only("activity_with_cpu", "true");
    options.supports_only("with_stack", "false");
    options.supports_only("with_flops", "false");
    options.inapplicable({"on_trace_ready"});
  }
  ProfilerHook(const ProfilerHook&) = delete;
  ProfilerHook& operator=(const ProfilerHook&) = delete;
  ~ProfilerHook() override { abandon(); }

  int default_priority() const override { return 90; }
  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    // A short run has its last step profiled, at least.
    to_skip_ = std::min(to_skip_, run.timeline.max_steps - run.step - 1);
    if (to_skip_ == 0) start(run);
  }

  void after_train_iter(Run& run, const StepReport& /*report*/) override {
    if (!is_on_) {
      if (--to_skip_ == 0) start(run);
    } else if (++steps_ == wanted_) {
      finish(run);
    }
  }

  // Validation is not part of a step, so it ends a profile that already has a step, and delays a
  // profile that has none.
  void before_val(Run& run) override {
    is_delayed_ = is_on_ && steps_ == 0;
    finish(run);
  }
  void after_val(Run& run) override {
    if (is_delayed_) start(run);
  }

  void after_train(Run& run) override { finish(run); }
  void after_run(Run& /*run*/) override { abandon(); }
  void after_failure(Run& /*run*/, const Error& /*error*/) override { abandon(); }

 private:
  void read_schedule(const Options& schedule) {
    to_skip_ = 0;
    for (const char* key : {"skip_first", "wait", "warmup"}) {
      to_skip_ += schedule.get_or<std::int64_t>(key, 0, kCountOrZero);
    }
    wanted_ = schedule.get<std::int64_t>("active", {1, kMostProfiledSteps});
    schedule.supports_only("repeat", "1");
    schedule.finish();
  }

  void start(const Run& run) {
    if (torch::profiler::impl::profilerEnabled()) {
      throw InputError("ProfilerHook cannot start, since a profiler is running already");
    }
    std::set activities{ActivityType::CPU};
    if (run.model.parameters().front().is_cuda() && with_cuda_.value_or(true)) {
      activities.insert(ActivityType::CUDA);
    }
    kineto::prepareProfiler(settings_, activities);
    kineto::enableProfiler(settings_, activities);
    is_on_ = true;
    clock_.restart();
  }

  void abandon() {
    if (std::exchange(is_on_, false) && torch::profiler::impl::profilerEnabled()) {
      kineto::disableProfiler();
    }
  }

  void finish(const Run& run) {
    if (steps_ == 0) abandon();
    if (!is_on_) return;
    if (!torch::profiler::impl::profilerEnabled()) {
      throw InputError("ProfilerHook needs the steps that it profiles to be taken on one thread");
    }
    const double seconds = clock_.seconds();
    is_on_ = false;
    const std::unique_ptr<kineto::ProfilerResult> result = kineto::disableProfiler();
    const std::vector<TimedEvent> on_host = events_on(c10::kCPU, *result);
    const std::vector<TimedEvent> on_gpu = events_on(c10::kCUDA, *result);
    const double communication =
        std::max(seconds_named(TraceSpan::kCommunication, on_host), seconds_named("nccl", on_gpu));

    std::vector<TimeSpent> ranks;
    const Json own{seconds, seconds_named(TraceSpan::kData, on_host), communication};
    for (const Json& rank : run.group.gather(own)) ranks.push_back({rank[0], rank[1], rank[2]});
    constexpr std::size_t kOperatorsShown = 20;
    run.log.info("Profile of steps {} to {}, at {:.1f} ms each. {}\n{}", run.step - steps_ + 1,
                 run.step, 1000 * seconds / static_cast<double>(steps_), name_the_limit(ranks),
                 busiest_events(on_gpu.empty() ? on_host : on_gpu, steps_, kOperatorsShown).text());
    save(*result, run);
  }

  // A trace that cannot be written is no reason to end a run.
  void save(kineto::ProfilerResult& result, const Run& run) const {
    fs::path path = trace_ ? expand_home(*trace_) : run.folder.path() / "trace.json";
    if (run.group.size() > 1) {
      path.replace_extension(fmt::format("rank{}{}", run.group.rank(), path.extension().string()));
    }
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    result.save(path);
    if (fs::is_regular_file(path, ignored)) {
      run.log.info("The trace is {}; chrome://tracing and Perfetto open it", path.string());
    } else {
      run.log.warn("{}: the trace could not be written", path.string());
    }
  }

  torch::profiler::impl::ProfilerConfig settings_;
  std::optional<bool> with_cuda_;
  std::optional<std::string> trace_;
  std::int64_t to_skip_ = kUsualWarmUp;
  std::int64_t wanted_;

  bool is_on_ = false;
  bool is_delayed_ = false;
  std::int64_t steps_ = 0;
  Stopwatch clock_;
};

}  // namespace

void register_profiler_hook(Registry& registry) {
  registry.add<Hook, ProfilerHook>("ProfilerHook");
}

}  // namespace keel
