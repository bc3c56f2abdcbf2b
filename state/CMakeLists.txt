sluice_layer(state PUBLIC sluice_config
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto SQLite::SQLite3)
