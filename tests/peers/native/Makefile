CXXFLAGS = -std=c++17 -O3 -DNDEBUG -march=native

../target/native/cvode: LDLIBS = -lsundials_cvode

../target/native/%: %.cpp problems.hpp unseen.hpp sweep.hpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $< -o $@ $(LDLIBS)

# SUNDIALS names the folder of its source, version 7, which is built for this CPU.
BUILT = $(abspath ../target/sundials)
OFF = BUILD_ARKODE BUILD_CVODES BUILD_IDA BUILD_IDAS BUILD_KINSOL BUILD_SHARED_LIBS EXAMPLES_ENABLE_C EXAMPLES_INSTALL

$(BUILT)/lib/libsundials_cvode.a:
	cmake -S $(SUNDIALS) -B $(BUILT)/build -DCMAKE_INSTALL_PREFIX=$(BUILT) -DCMAKE_INSTALL_LIBDIR=lib \
		-DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS=-march=native $(OFF:%=-D%=OFF) -DSUNDIALS_INDEX_SIZE=32 \
		-DENABLE_KLU=ON -DKLU_INCLUDE_DIR=/usr/include/suitesparse -DKLU_LIBRARY_DIR=/usr/lib/$(shell $(CC) -dumpmachine)
	$(MAKE) -C $(BUILT)/build install

../target/native/cvode_large: cvode_large.cpp large.hpp $(BUILT)/lib/libsundials_cvode.a
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -I$(BUILT)/include -I/usr/include/suitesparse $< -o $@ \
		-L$(BUILT)/lib -lsundials_cvode -lsundials_sunlinsolklu -lsundials_core -lklu
