#include "runtime/engine/hook_list.h"

#include <algorithm>
#include <array>

namespace keel {
namespace {

// The training loop does the work of these hooks itself. `visualization` is accepted only if it
// draws nothing.
constexpr auto kIgnored =
    std::to_array<std::string_view>({"runtime_info", "timer", "sampler_seed", "param_scheduler",
                                     "sync_buffer", "sync_buffers", "visualization"});

std::optional<int> read_priority(const Options& options) {
  const Node* node = options.take("priority");
  if (!node) return std::nullopt;
  if (!node->get_if<std::string>()) {
    return static_cast<int>(options.get<std::int64_t>("priority", {0, 100}));
  }
  return options.choice<int>("priority",
                             {{"HIGHEST", 0},
                              {"VERY_HIGH", 10},
                              {"HIGH", 30},
                              {"ABOVE_NORMAL", 40},
                              {"NORMAL", 50},
                              {"BELOW_NORMAL", 60},
                              {"LOW", 70},
                              {"VERY_LOW", 90},
                              {"LOWEST", 100}},
                             Hook::kNormal);
}

// Keel draws its own pictures, and always writes a log and TensorBoard's events. So of a
// visualizer, only MLflow has an effect.
std::vector<Options> mlflow_backends(const Options& config) {
  const auto is_mlflow = [](const Node& backend) {
    const Node* type = backend.child("type");
    return type && type->get_if<std::string>() &&
           std::get<std::string>(type->value).ends_with("MLflowVisBackend");
  };
  const Node* own = config.take("visualizer");
  const Node* all = own ? own->child("vis_backends") : nullptr;
  const auto* list = all ? all->get_if<Node::List>() : nullptr;
  if (!all || !(list ? std::ranges::any_of(*list, is_mlflow) : is_mlflow(*all))) {
    config.inapplicable({"visualizer"});
    return {};
  }
  const Options visualizer = config.section("visualizer");
  std::vector<Options> backends = visualizer.one_or_many_sections("vis_backends");
  for (const std::string& key : visualizer.unread_keys()) visualizer.inapplicable({key});
  std::erase_if(backends, [&](const Options& backend) {
    if (is_mlflow({backend.entries()})) return false;
    for (const std::string& key : backend.keys()) backend.inapplicable({key});
    return true;
  });
  return backends;
}

}  // namespace

HookList::HookList(const Options& config, const Registry& registry, Hook::Context context) {
  context.registry = &registry;
  context.config = &config.entries();
  const Options defaults = config.section("default_hooks");
  for (const std::string_view key : kIgnored) defaults.inapplicable({key});
  if (defaults.is_set_to_null("param_scheduler")) {
    defaults.fail("param_scheduler",
                  "cannot be removed\nSet the top-level param_scheduler to null.");
  }
  const Node* visualization = defaults.take("visualization");
  if (visualization) {
    const Options options = defaults.section("visualization");
    options.supports_only("enable", "false");
    options.supports_only("draw", "false");
    for (const std::string& key : options.keys()) options.take(key);
  }

  const Named<std::string> standard{
      {"logger", "LoggerHook"}, {"report", "ReportHook"}, {"checkpoint", "CheckpointHook"}};
  for (const auto& [key, type] : standard) {
    if (!defaults.is_set_to_null(key)) add(defaults.section(key), type, registry, context);
  }
  // Any other key is a hook of the user's if it has a type, and otherwise a misspelling.
  for (const std::string& key : defaults.unread_keys()) {
    const Node* node = config.take("default_hooks")->child(key);
    if (node->child("type")) add(defaults.section(key), {}, registry, context);
  }
  for (const Options& options : config.sections("custom_hooks")) {
    add(options, {}, registry, context);
  }
  for (const Options& backend : mlflow_backends(config)) add(backend, {}, registry, context);
  std::ranges::stable_sort(entries_, {}, &Entry::priority);
}

void HookList::call_around(MountPoint before, MountPoint after, Run& run,
                           const std::function<void()>& work) {
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  };
  std::size_t entered = 0;
  attempt([&] {
    for (; entered < entries_.size(); ++entered) (*entries_[entered].hook.*before)(run);
    work();
  });
  for (std::size_t i = 0; i < entered; ++i) attempt([&] { (*entries_[i].hook.*after)(run); });
  if (failure) std::rethrow_exception(failure);
}

std::vector<Switch> HookList::switches() const {
  std::multimap<std::int64_t, Switch> by_step;
  for (const Entry& entry : entries_) {
    for (const Switch& change : entry.hook->switches()) by_step.emplace(change.first_step, change);
  }
  std::vector<Switch> all;
  all.reserve(by_step.size());
  for (const auto& [step, change] : by_step) all.push_back(change);
  return all;
}

std::optional<int> HookList::priority_of(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.hook->name() == name) return entry.priority;
  }
  return std::nullopt;
}

bool HookList::ignores(std::string_view key) { return std::ranges::count(kIgnored, key) > 0; }

void HookList::add(const Options& options, std::string_view default_type, const Registry& registry,
                   const Hook::Context& context) {
  const auto priority = read_priority(options);
  auto hook = registry.build<Hook>(options, context, default_type);

  const std::string type(unscoped(options.get_or("type", std::string(default_type))));
  const auto namesakes = std::ranges::count_if(entries_, [&](const Entry& entry) {
    return entry.hook->name() == type || entry.hook->name().starts_with(type + ".");
  });
  hook->set_name(namesakes == 0 ? type : fmt::format("{}.{}", type, namesakes + 1));
  entries_.push_back({priority.value_or(hook->default_priority()), std::move(hook)});
}

}  // namespace keel
