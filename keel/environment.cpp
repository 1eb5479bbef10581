#include "keel/environment.h"

#include "runtime/dist/collectives.h"
#include "runtime/runtime.h"

namespace keel {

Environment::Environment() { register_runtime(registry); }

std::shared_ptr<ProcessGroup> make_process_group(const c10::intrusive_ptr<c10d::Backend>& on_host,
                                                 const c10::intrusive_ptr<c10d::Backend>& on_gpu,
                                                 int local_rank) {
  if (!on_host) throw InputError("make_process_group needs a backend for the host, such as Gloo");
  const Placement placement{on_host->getRank(), on_host->getSize(), local_rank};
  return std::make_shared<Collectives>(placement, on_host, on_gpu);
}

std::shared_ptr<ProcessGroup> make_process_group(const c10::intrusive_ptr<c10d::Backend>& on_host) {
  return make_process_group(on_host, {}, 0);
}

}  // namespace keel
