CXXFLAGS = -std=c++17 -O3 -DNDEBUG

../target/native/cvode: LDLIBS = -lsundials_cvode

../target/native/%: %.cpp problems.hpp sweep.hpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $< -o $@ $(LDLIBS)
