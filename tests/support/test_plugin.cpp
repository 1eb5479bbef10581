#include "keel/components.h"

namespace {

class Greeter final : public keel::Hook {
 public:
  explicit Greeter(const keel::Options& options) : name_(options.get<std::string>("name")) {}
  void after_train(keel::Run& run) override { run.log.info("{} saw {} steps", name_, run.step); }

 private:
  std::string name_;
};

}  // namespace

KEEL_PLUGIN(registry) { registry.add<keel::Hook, Greeter>("Greeter"); }
