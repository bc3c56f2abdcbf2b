sluice_layer(service PUBLIC sluice_actors sluice_monitoring sluice_state
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::httplib RdKafka::rdkafka)
