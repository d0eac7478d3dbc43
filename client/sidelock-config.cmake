# find_package(sidelock) gives sidelock::sidelock and sidelock::static.
include("${CMAKE_CURRENT_LIST_DIR}/sidelock-targets.cmake")
