# Celebrities in Frontal-Profile: ROOT/Data/Images and ROOT/Protocol/Split.
name: cfp
protocol: fp # frontal against profile, or ff for frontal against frontal
