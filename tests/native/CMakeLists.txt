add_library(dltss_pwin_enc0_layer MODULE dltss_pwin_enc0_layer.c)
set_target_properties(dltss_pwin_enc0_layer PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
