#pragma once

namespace keel {

/// Makes LibTorch take large CPU tensors from an Arena, for the rest of the process's life.
void install_caching_allocator();

}  // namespace keel
