"""Following one object in an incrementally learned subspace."""
