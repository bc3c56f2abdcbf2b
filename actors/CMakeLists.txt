sluice_layer(actors
  PUBLIC sluice_connectors sluice_state sluice_monitoring
  PRIVATE CAF::core nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
