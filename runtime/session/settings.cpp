#include "runtime/session/settings.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include "runtime/config/sections.h"
#include "runtime/core/text.h"
#include "runtime/device/graph.h"
#include "runtime/device/preflight.h"
#include "runtime/session/agreement.h"

namespace keel {
namespace {

Resume read_resume(const Options& config) {
  const Node* setting = config.take("resume");
  const auto* word = setting ? setting->get_if<std::string>() : nullptr;
  if (!word) return config.get_or("resume", false) ? Resume::yes : Resume::no;
  if (*word != "auto") {
    config.fail("resume",
                "must be true, false or auto\nThe path of a checkpoint goes in load_from.");
  }
  return Resume::newest;
}

void refuse_process_changes(const Settings& settings, const Options& config) {
  const auto refuse = [&](const char* section, const char* key) {
    config.section(section).fail(key,
                                 "would change a setting of the whole process\nRemove it, or allow "
                                 "that by giving the Environment a Process.");
  };
  if (settings.threads.value_or(at::get_num_threads()) != at::get_num_threads()) {
    refuse("runtime", "threads");
  }
  if (settings.deterministic && !at::globalContext().deterministicAlgorithms()) {
    refuse("randomness", "deterministic");
  }
  if (settings.tf32 && settings.compute.device.is_cuda()) refuse("runtime", "tf32");
  if (settings.memory.limit) refuse("runtime", "memory_limit");
  config.section("env_cfg").inapplicable({"cudnn_benchmark"});
}

}  // namespace

fs::path open_config(const Options& config, Log& log) {
  config.set_scope(config.get_or<std::string>("default_scope", ""));
  log.set_level(config.choice("log_level",
                              {{"DEBUG", spdlog::level::debug},
                               {"INFO", spdlog::level::info},
                               {"WARNING", spdlog::level::warn},
                               {"ERROR", spdlog::level::err}},
                              spdlog::level::info));
  for (const std::string& key : config.keys()) {
    if (!is_section(key)) config.take(key);
  }
  config.inapplicable({"compile", "custom_imports", "efficient_conv_bn_eval", "experiment_name",
                       "find_unused_parameters", "launcher", "model_wrapper_cfg"});
  config.supports_only("sync_bn", "null");
  config.section("env_cfg").inapplicable({"mp_cfg", "dist_cfg", "resource_limit"});
  config.section("randomness").inapplicable({"diff_rank_seed"});

  const auto work_dir = config.get<std::string>("work_dir");
  if (work_dir.empty()) config.fail("work_dir", "is empty");
  return expand_home(work_dir);
}

Settings::Settings(const Options& config, const Host& host)
    : work_dir(open_config(config, host.log)),
      resume(read_resume(config)),
      seed(config.section("randomness").find<std::int64_t>("seed", kNonNegative)),
      global_batch_size(config.section("runtime").find<std::int64_t>("global_batch_size", kCount)),
      threads(config.section("runtime").find<std::int64_t>("threads", {1, 4096})),
      deterministic(config.section("randomness").get_or("deterministic", false)),
      cudnn_benchmark(config.section("env_cfg").get_or("cudnn_benchmark", false)),
      tf32(config.section("runtime").find<bool>("tf32")),
      reduction(config.section("runtime")),
      verify_interval(
          config.section("runtime").get_or<std::int64_t>("verify_interval", 1000, kCount)),
      memory(config),
      compute(choose_compute(config, host.group.placement().local_rank, host.log)) {
  if (const auto path = config.find<std::string>("load_from")) {
    load_from = {.path = *path, .where = config.where("load_from")};
  }
  const Options runtime = config.section("runtime");
  if (!compute.device.is_cuda()) runtime.inapplicable({"tf32"});
  if (graph_recorder(compute.device.type())) {
    cuda_graph = runtime.get_or("cuda_graph", false);
  } else {
    runtime.inapplicable({"cuda_graph"});
  }
  if (memory.limit && !compute.device.is_cuda() && !compute.device.is_cpu()) {
    runtime.fail("memory_limit", "can be enforced only on the CPU and with CUDA");
  }
  if (host.group.size() == 1) {
    runtime.inapplicable({"gradient_bucket_mb", "gradient_compression", "verify_interval"});
  }
  if (!host.process.may_change()) refuse_process_changes(*this, config);
  for (const char* name : {"runtime", "randomness", "env_cfg"}) config.section(name).finish();
}

Process::Claim Settings::claim_process(const Host& host, std::optional<int> usual_threads) const {
  const int fallback = host.process.default_threads(host.group.placement().cpu_sharers);
  const int count = threads ? static_cast<int>(*threads) : usual_threads.value_or(fallback);
  Process::Claim claim = host.process.claim(
      {count, deterministic, cudnn_benchmark, tf32, compute.tuned || memory.limit});
  require_same_compute(compute, host.group);
  warm_up(compute.device);
  host.group.attach(compute.device);
  return claim;
}

void finish_config(const Options& config, Log& log) {
  config.finish();
  if (const auto keys = config.inapplicable_keys(); !keys.empty()) {
    log.info("Settings that have no effect in this run: {}", abridged(keys, 40));
  }
}

}  // namespace keel
