#include "runtime/model/tracing.h"

namespace keel {
namespace {

thread_local Tracing* tracing_here = nullptr;

}  // namespace

Tracing::Tracing() { tracing_here = this; }
Tracing::~Tracing() { tracing_here = nullptr; }

bool is_traced() { return tracing_here != nullptr; }

void note_choice_by_size() {
  if (tracing_here) tracing_here->holds_for_any_size_ = false;
}

}  // namespace keel
