/* A stand-in for a GPU's driver: the checks go by the name of its file alone. */
int stands_for_a_driver;
