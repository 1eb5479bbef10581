#include "runtime/commands/replay.h"

#include <cmath>

#include "runtime/config/load.h"
#include "runtime/core/text.h"
#include "runtime/guards/incident.h"
#include "runtime/session/settings.h"

namespace keel {
namespace {

// A spike has no bad value to find again, so it recurs if the numbers are about as large.
bool recurs(const Diagnosis& then, const Diagnosis& now) {
  if (then.finding || now.finding) return now.finding.has_value();
  return std::abs(now.losses.at("loss")) >= 0.9 * std::abs(then.losses.at("loss")) &&
         now.grad_norm >= 0.9 * then.grad_norm;
}

std::string summary(const Diagnosis& diagnosis) {
  return fmt::format("{}  grad_norm: {}\n{}", format_scalars(diagnosis.losses),
                     format_scalar(diagnosis.grad_norm), diagnosis.text());
}

}  // namespace

void replay_incident(const fs::path& incident, const std::vector<Override>& overrides,
                     const Host& host) {
  const Replay replay = Replay::read(incident);
  Node config = parse_resolved_config(replay.config, (incident / "replay/config.yaml").string());
  apply_overrides(config, overrides);
  const Options options(config);
  const Settings settings(options, host);
  const Process::Claim claim = settings.claim_process(host, replay.threads);

  const auto model = build_model(options, host.registry, replay.data, settings.compute);
  restore_tensors(model->weights(), replay.weights);
  model->train();
  host.log.info("Replaying step {} ({}) on: {}", replay.step, settings.compute.text(),
                abridged(replay.batch.names));
  host.log.info("Recorded: {}", summary(replay.diagnosis));

  const double loss_scale = settings.compute.dtype == c10::kHalf ? replay.loss_scale : 1;
  const Diagnosis now =
      diagnose(*model, replay.batch, {settings.compute, replay.batch.key, replay.step, &host.group},
               loss_scale);
  if (recurs(replay.diagnosis, now)) {
    throw NumericalError("step {} is reproduced: {}", replay.step, summary(now));
  }
  host.log.info("The fault does not recur: {}", summary(now));
}

}  // namespace keel
