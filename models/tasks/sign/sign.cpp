#include "models/tasks/sign/sign.h"

#include "models/tasks/sign/parts.h"

namespace keel {

void register_sign(Registry& registry) {
  sign::register_datasets(registry);
  sign::register_network(registry);
  sign::register_metric(registry);
}

}  // namespace keel
