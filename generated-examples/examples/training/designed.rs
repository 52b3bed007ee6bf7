//! What `learnability::design` prints for 4 stages, order 2 and 40 points of `i [0.05, 1.5]`.

use kutta::tableau;

tableau! {
    /// Designed for learning from samples 1 apart.
    ///
    /// The worst learnability coefficient on its spectrum is 6.83e-3.
    #[order(2)]
    pub struct Oscillatory4 {
        0.0                | ;
        0.5229616763298257 | 0.5229616763298257;
        0.515176977603405  | 0.1250531702784664, 0.3901238073249385;
        0.7330974311775654 | 0.21786464105761313, 0.040327474921417666, 0.4749053151985346;
        ------------------------------------------
                           | 0.20171879658869277, 0.17526130547921467, 0.22204998228503772, 0.40096991564705475;
    }
}
