# RubyGems loads this file at start, if there is one. Unlike RUBYOPT, that needs only one variable,
# whose path may hold spaces. It waits for a runner to be defined, and loads none itself.
require_relative "../../ship_hooks" if ENV["SHIP_CASES"]
