// Reports the type that the compiler gives to an expression. The generated `describe` never evaluates it.

kernel void probe(global int *facts) { vstore3(describe(ZEROS), 0, facts); }
