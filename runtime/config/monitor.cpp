#include "runtime/config/monitor.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {

Monitor make_monitor(const Options& options, std::string_view key, const std::string& metric,
                     const std::optional<std::string>& rule,
                     const std::vector<std::string>& available) {
  if (available.empty()) options.fail(key, "needs validation, and the config has none");
  if (std::ranges::count(available, metric) == 0) {
    options.fail(key, fmt::format("is '{}', which validation does not report\n{}", metric,
                                  suggest(metric, available)));
  }
  if (rule) {
    if (rule != "greater" && rule != "less") options.fail("rule", "must be greater or less");
    return {metric, rule == "greater"};
  }
  const std::string name = lower_case(metric);
  if (name.ends_with("mae") || name.substr(name.rfind('/') + 1).starts_with("wer")) {
    return {metric, false};
  }
  for (const char* part : {"acc", "top", "ar@", "auc", "precision", "map", "mdice", "miou",
                           "mfscore", "recall", "maxf", "hmean", "1-n.e.d", "_ap11", "_ap40"}) {
    if (name.find(part) != std::string::npos) return {metric, true};
  }
  if (name.find("loss") == std::string::npos) {
    options.fail(key, fmt::format("is '{}', which needs `rule: greater` or `rule: less`", metric));
  }
  return {metric, false};
}

}  // namespace keel
