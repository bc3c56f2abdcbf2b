sluice_layer(config PUBLIC sluice_records PRIVATE nlohmann_json::nlohmann_json)
