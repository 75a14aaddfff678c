"""What schemes and estimators share: duals, class pairs, paths over C and alpha, calibration."""
