sluice_layer(monitoring PUBLIC sluice_records
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::prometheus spdlog::spdlog)
