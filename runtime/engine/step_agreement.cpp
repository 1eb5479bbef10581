#include "runtime/engine/step_agreement.h"

#include "runtime/device/trials.h"

namespace keel {

StepAgreement agree_on_step(const Host& host, std::span<const Batch> batches,
                            const std::string& shortage, std::uint64_t backward_signature) {
  Json replaced = Json::array();
  for (const Batch& batch : batches) {
    for (const BadSample& bad : batch.replaced)
      replaced.push_back(Json::array({bad.name, bad.reason}));
  }
  StepAgreement agreement;
  for (int rank = 0;
       const Json& news : host.group.gather(Json::array(
           {host.stop_signal(), replaced, shortage, take_failed_trials(), backward_signature}))) {
    agreement.is_backward_alike &= news[4] == backward_signature;
    agreement.stop_signal = std::max(agreement.stop_signal, news[0].get<int>());
    for (const Json& bad : news[1]) agreement.bad_samples.push_back({bad[0], bad[1]});
    if (agreement.shortage.empty()) news[2].get_to(agreement.shortage);
    const std::string source = host.group.size() > 1 ? fmt::format("rank {}: ", rank++) : "";
    for (const Json& failure : news[3]) host.log.warn("{}{}", source, failure.get<std::string>());
  }
  return agreement;
}

}  // namespace keel
