//! What a neural ODE trained through a Runge-Kutta method really learns.
