sluice_layer(records PUBLIC fmt::fmt PRIVATE Arrow::arrow ${CCTZ_LIBRARY})
